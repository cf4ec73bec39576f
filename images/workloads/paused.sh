# Runs one long command in short turns, and keeps it stopped in between.
# usage: bash paused.sh start FOLDER COMMAND...
#        bash paused.sh turn FOLDER SECONDS     prints when it began and ended, and any exit status
#        bash paused.sh end FOLDER
# `turn` starts no process, so the agent can run it by itself: see `Machine.script`.
case $1 in
start)
    cd "$2" && mkfifo ended && shift 2 || exit
    : > status
    # A session of its own, so that one signal stops every process of the command.
    setsid bash -c 'echo $$ > group; kill -STOP $$
        "$@" > out 2> err; echo $? > status; echo 1<> ended' paused "$@" < /dev/null &> log &
    until read -r _ _ state _ < "/proc/$!/stat" || exit; [[ $state == T ]]; do sleep 0.02; done
    ;;
turn)
    read -r paused_group < "$2/group"
    {
        paused_began=$EPOCHREALTIME
        kill -CONT -- "-$paused_group" && { read -rt "$3" _ || kill -STOP -- "-$paused_group"; }
        paused_ended=$EPOCHREALTIME
        # A command that pauses by itself says so first, and must have stopped before the next turn.
        while [[ ! -s $2/status ]] && read -r _ _ paused_state _ < "/proc/$paused_group/stat"; do
            if [[ $paused_state == [TZ] ]]; then break; fi
            read -rt 0.002 _
        done
    } <> "$2/ended"
    read -r paused_status < "$2/status"
    echo "$paused_began $paused_ended $paused_status"
    ;;
end)
    # A number may pass to another process, but none of those works in this folder.
    read -r group < "$2/group" && [[ /proc/$group/cwd -ef $2 ]] && kill -KILL -- "-$group"
    true
    ;;
esac
