"""Small outputs in each tool's format, with chosen results."""

import json


def values(measurements, metric):
    return [each.value for found in measurements for each in found.metrics if each.name == metric]


def fio_job(name, direction, iops, *, group=0, jobs=1, pid=41, clock="09:00:10", cpu=(10, 30)):
    return (
        f"{name}: (groupid={group}, jobs={jobs}): err= 0: pid={pid}: Mon Jan  8 {clock} 2018\n"
        f"  {direction}: IOPS={iops}, BW=100MiB/s (105MB/s)(1000MiB/10000msec)\n"
        "    slat (nsec): min=300, max=9000, avg=700.00, stdev=20.00\n"
        "    clat (usec): min=2, max=900, avg=39.30, stdev=4.00\n"
        "     lat (usec): min=3, max=901, avg=40.00, stdev=4.00\n"
        "   iops        : min=  10, max=  30, avg=20.00, stdev=1.00, samples=20\n"
        "  lat (usec)   : 50=99.00%, 100=1.00%\n"
        f"  cpu          : usr={cpu[0]:.2f}%, sys={cpu[1]:.2f}%, ctx=9, majf=0, minf=9\n"
    )


def fio_text(iops="20.0k", *, rw="randread", depth=1, clones=1):
    direction = rw.removeprefix("rand")
    return (
        f"db: (g=0): rw={rw}, bs=(R) 4096B-4096B, (W) 4096B-4096B, (T) 4096B-4096B, "
        f"ioengine=libaio, iodepth={depth}\nfio-3.33\nStarting {clones} processes\n\n"
        + "".join(fio_job("db", direction, iops, pid=41 + clone) for clone in range(clones))
        + f"\nRun status group 0 (all jobs):\n   {direction.upper()}: bw={100 * clones}MiB/s "
        "(105MB/s), 100MiB/s-100MiB/s (105MB/s-105MB/s), io=1000MiB, run=10000-10000msec\n"
    )


def fio_json_job(name, *, group=0, options=None, elapsed=11, runtime=10_000, **iops):
    idle = {"iops": 0.0, "runtime": 0, "lat_ns": {"mean": 0.0}}
    flows = {
        direction: {"iops": value, "runtime": runtime, "lat_ns": {"mean": 40_000.0}}
        for direction, value in iops.items()
    }
    head = {"jobname": name, "groupid": group, "error": 0, "elapsed": elapsed}
    cpu = {"job_runtime": runtime, "usr_cpu": 10.0, "sys_cpu": 30.0}
    return {**head, "job options": options or {}, "read": idle, "write": idle, **flows, **cpu}


def fio_json(*jobs, second=0):
    stamps = {"timestamp": 1_515_402_000 + second, "timestamp_ms": (1_515_402_000 + second) * 1000}
    return json.dumps({"fio version": "fio-3.33", **stamps, "jobs": jobs}, indent=2) + "\n"


def bash_time(real, user="0m9.000s", sys="0m1.000s"):
    return f"\nreal\t{real}\nuser\t{user}\nsys\t{sys}\n"


def wrk(rate="1500.25", *, requests=15002, took="10.00s", errors="", connections=100):
    return (
        f"Running 10s test @ http://127.0.0.1:8080/\n  2 threads and {connections} connections\n"
        "  Thread Stats   Avg      Stdev     Max   +/- Stdev\n"
        "    Latency     2.50ms  700.00us  20.10ms   80.00%\n"
        "    Req/Sec   750.00     50.00     1.20k    70.00%\n"
        "  Latency Distribution\n     50%  900.00us\n     90%    3.00ms\n     99%    1.20s \n"
        f"  {requests} requests in {took}, 12.00MB read\n{errors}"
        f"Requests/sec: {rate:>9}\nTransfer/sec:      1.20MB\n"
    )


def redis_text(rate="81000.50", test="SET"):
    return (
        f" \r{test}: rps=7.0 (overall: 7.0) avg_msec=0.3 (overall: 0.3)\r    \r"
        f"====== {test} ======\n  100000 requests completed in 1.23 seconds\n"
        "  50 parallel clients\n  3 bytes payload\n  keep alive: 1\n\nSummary:\n"
        f"  throughput summary: {rate} requests per second\n  latency summary (msec):\n"
        "          avg       min       p50       p95       p99       max\n"
        "        0.350     0.100     0.330     0.590     0.880     1.470\n"
    )


def redis_csv(rate="81000.50"):
    return (
        '"test","rps","avg_latency_ms","min_latency_ms","p50_latency_ms","p95_latency_ms",'
        f'"p99_latency_ms","max_latency_ms"\n"SET","{rate}","0.350","0.1","0.33","0.5","0.88","1.4"\n'
    )


def pgbench(tps="912.345678", *, failed=0):
    return (
        "pgbench (15.4)\nprogress: 5.0 s, 77.0 tps, lat 1.0 ms stddev 0.1, 0 failed\n"
        "transaction type: <builtin: select only>\nscaling factor: 10\nquery mode: simple\n"
        "number of clients: 8\nnumber of threads: 2\nduration: 10 s\n"
        "number of transactions actually processed: 9123\n"
        f"number of failed transactions: {failed} (0.000%)\nlatency average = 8.768 ms\n"
        f"initial connection time = 20.1 ms\ntps = {tps} (without initial connection time)\n"
    )


def hyperfine(**commands):
    results = [
        {"command": name, "mean": sum(times) / len(times), "times": times}
        for name, times in commands.items()
    ]
    return json.dumps({"results": results}, indent=2) + "\n"


def ab(rate="840.25", *, errors=""):
    return (
        "This is ApacheBench, Version 2.3 <$Revision: 1903618 $>\n\nServer Software:        nginx\n"
        "Document Path:          /cart\nConcurrency Level:      8\nComplete requests:      2000\n"
        f"{errors or 'Failed requests:        0'}\nTotal transferred:      64000 bytes\n"
        f"Requests per second:    {rate} [#/sec] (mean)\n"
        "Time per request:       9.521 [ms] (mean)\n"
        "Time per request:       1.190 [ms] (mean, across all concurrent requests)\n"
        "  50%      9\n  99%     31\n 100%     40 (longest request)\n"
    )


def hey(rate="840.2500", *, replies="  [200]\t200 responses\n", average="0.0125"):
    return (
        "\nSummary:\n  Total:\t0.2380 secs\n  Slowest:\t0.0400 secs\n  Fastest:\t0.0010 secs\n"
        f"  Average:\t{average} secs\n  Requests/sec:\t{rate}\n\nResponse time histogram:\n"
        "  0.001 [1]\t|\n  0.005 [199]\t|####\n\nLatency distribution:\n  50% in 0.0090 secs\n"
        f"  99% in 0.0310 secs\n\nStatus code distribution:\n{replies}\n"
    )


def k6(rate="840.25", *, failed="0.00%  0 out of 8400", scenario="10 looping VUs for 10s"):
    return (
        f"  scenarios: (100.00%) 1 scenario, 10 max VUs, 40s max duration:\n  * shop: {scenario}\n"
        "    http_req_duration......: avg=11.5ms min=1ms med=980.5\u00b5s max=1.2s p(95)=1.1s\n"
        "      { expected_response:true }...: avg=7ms min=1ms med=7ms max=7ms p(95)=7ms\n"
        f"    http_req_failed........: {failed}\n    http_reqs..............: 8400   {rate}/s\n"
        "    iterations.............: 4200   1.5/s\n"
    )


def sysbench(result="CPU speed:\n    events per second:  840.25", *, options=""):
    return (
        "sysbench 1.0.20 (using system LuaJIT 2.1.0-beta3)\n\n"
        f"Running the test with following options:\nNumber of threads: 2\n{options}\n{result}\n\n"
        "General statistics:\n    total time:                          8.0000s\n"
        "    total number of events:              1000\n\nLatency (ms):\n"
        "         avg:                                    1.25\n"
        "         95th percentile:                        2.50\n"
    )


def memtier(rate="840.25", title="ALL STATS"):
    return (
        f"{title}\n==========\nType   Ops/sec  Hits/sec  Misses/sec  Avg. Latency  p50 Latency"
        "  p99 Latency  KB/sec\n----------\n"
        "Sets  76.00  ---  ---  0.31000  0.30000  0.90000  5.80\n"
        f"Totals  {rate}  0.00  700.00  0.25000  0.20000  0.75000  30.10\n"
    )


def iperf3(*received):
    """Each of `received` is a stream's name and its rate, as in ("  5", "9.40 Gbits")."""
    lines = "".join(
        f"[{name}]   0.00-10.00  sec  11.0 GBytes  99.9 Gbits/sec    3             sender\n"
        f"[{name}]   0.00-10.04  sec  11.0 GBytes  {rate}/sec                  receiver\n"
        for name, rate in received
    )
    return (
        "Connecting to host 192.0.2.7, port 5201\n[ ID] Interval   Transfer   Bitrate   Retr\n"
        "[  5]   0.00-1.00   sec  1.00 GBytes  1.11 Gbits/sec    0    900 KBytes\n- - - - - -\n"
        f"[ ID] Interval   Transfer   Bitrate   Retr\n{lines}\niperf Done.\n"
    )


def stress_ng(**rates):
    lines = [
        "stressor       bogo ops real time  usr time  sys time   bogo ops/s     bogo ops/s",
        "                          (secs)    (secs)    (secs)   (real time) (usr+sys time)",
        *(f"{name}  840  10.00  1.00  2.00  {rate}  280.00" for name, rate in rates.items()),
        "miscellaneous metrics:",
        "switch  1500.25 nanosecs per context switch (pipe method)",
    ]
    return "".join(f"stress-ng: metrc: [77] {line}\n" for line in lines)


def unixbench(score="840.2", copies="1 parallel copy"):
    return (
        f"2 CPUs in system; running {copies} of tests\n\n"
        "System Call Overhead    750000.0 lps   (10.0 s, 7 samples)\n\n"
        "System Benchmarks Index Values    BASELINE     RESULT    INDEX\n"
        "System Call Overhead               15000.0   750000.0    500.0\n"
        f"System Benchmarks Index Score       {score}\n"
    )


def hackbench(seconds="0.840"):
    return (
        "Running in threaded mode with 2 groups using 40 file descriptors each (== 80 tasks)\n"
        f"Each sender will pass 50 messages of 100 bytes\nTime: {seconds}\n"
    )


def perf_bench(microseconds="0.840250"):
    return (
        "# Running 'sched/pipe' benchmark:\n# Executed 1000 pipe operations\n\n"
        f"     Total time: 0.840 [sec]\n\n      {microseconds} usecs/op\n       1190122 ops/sec\n"
    )


def perf_stat(elapsed="8.402500000"):
    return (
        "\n Performance counter stats for 'make':\n\n   8,100.25 msec task-clock\n\n"
        f"     {elapsed} seconds time elapsed\n\n     6.000000000 seconds user\n"
    )


def hyperfine_text(mean="840.2 ms"):
    return (
        f"Benchmark 1: make\n  Time (mean \u00b1 \u03c3):     {mean} \u00b1   4.1 ms    "
        "[User: 700.0 ms, System: 1.500 s]\n"
        "  Range (min \u2026 max):   1.0 ms \u2026 9.0 s    9 runs\n"
    )


def dd(result="840000000 bytes (840 MB, 801 MiB) copied, 2.00001 s, 420 MB/s"):
    return f"800+0 records in\n800+0 records out\n{result}\n"
