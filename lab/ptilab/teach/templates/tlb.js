const ROUND = [
  { mode: "user", page: "code" },
  { mode: "user", page: "stack" },
  { mode: "user", page: "buffer" },
  { mode: "kernel", crossing: "system call" },
  { mode: "kernel", page: "kernel code" },
  { mode: "kernel", page: "kernel stack" },
  { mode: "kernel", page: "buffer" },
  { mode: "user", crossing: "return" },
];
const STEPS = [...ROUND, ...ROUND, ...ROUND];
const SLOTS = 6;
const part = (id) => document.getElementById(id);
let taken = 0;

// What each step meets, and what the TLB holds after the last.
function simulate(steps, pti, pcid) {
  let entries = [];
  const events = steps.map(({ mode, page, crossing }) => {
    if (crossing && !pti) {
      return { result: "kept", told: `The ${crossing} needs no other page table, so the TLB is kept.` };
    }
    if (crossing && pcid) {
      return { result: "kept", told: `The ${crossing} switches tables, and so the tag in use. The TLB is kept.` };
    }
    if (crossing) {
      entries = [];
      return { result: "flush", told: `The ${crossing} switches tables. Without tags, that empties the TLB.` };
    }
    const tag = pti && pcid ? mode : "";
    const held = entries.filter((entry) => entry.page === page);
    const found = held.find((entry) => entry.tag === tag);
    if (found) return { result: "hit", entry: found, told: `Hit: the ${page} page is in the TLB.` };
    const why = held.length ? "is there, but under the other table's tag" : "is not in the TLB";
    entries.push({ page, mode, tag });
    return { result: "miss", entry: entries.at(-1), told: `Miss: the ${page} page ${why}. The CPU walks the page table.` };
  });
  return { entries, events };
}

function cell(name, detail, classes, current) {
  const item = document.createElement("li");
  item.className = classes;
  if (current) item.ariaCurrent = "step";
  item.append(name, Object.assign(document.createElement("small"), { textContent: detail }));
  return item;
}

function draw() {
  const { entries, events } = simulate(STEPS.slice(0, taken), part("pti").checked, part("pcid").checked);
  const count = (result) => events.filter((event) => event.result === result).length;
  const last = events.at(-1);
  part("misses").value = `${count("miss")} of ${count("miss") + count("hit")} reads`;
  part("flushes").value = count("flush");
  part("told").textContent = last?.told ?? "The TLB is empty. Press Step.";
  part("entries").replaceChildren(
    ...Array.from({ length: SLOTS }, (_, slot) => entries[slot]).map((entry) =>
      entry
        ? cell(entry.page, entry.tag && `tag: ${entry.tag}`, entry.mode, entry === last.entry)
        : cell("empty", "", "empty"),
    ),
  );
  part("trace").replaceChildren(
    ...STEPS.map(({ mode, page, crossing }, index) => {
      const result = events[index]?.result ?? "";
      return cell(page ?? crossing, result, `${page ? mode : "crossing"} ${result || "ahead"}`, index === taken - 1);
    }),
  );
  part("step").ariaDisabled = part("finish").ariaDisabled = taken === STEPS.length;
}

function goTo(step) {
  taken = Math.min(step, STEPS.length);
  draw();
}

part("step").onclick = () => goTo(taken + 1);
part("finish").onclick = () => goTo(STEPS.length);
part("again").onclick = () => goTo(0);
part("pti").onchange = part("pcid").onchange = draw;
part("stepper").hidden = false;
draw();
