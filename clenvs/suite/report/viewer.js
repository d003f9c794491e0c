// Shows transcripts. Their text reaches the page as text nodes only, never as markup.

const byId = (id) => document.getElementById(id);
const runs = JSON.parse(byId("runs").textContent);
const HITS_AT_ONCE = 50, MOST_MARKS = 200, CONTEXT_LINES = 2;
const AXIS = 60, TOP = 18, ROW = 48, BOTTOM = TOP + 2 * ROW; // the timeline's layout, in pixels
const TITLES = new Map([
  ["system", "system prompt"],
  ["instructions", "the id's instructions"],
  ["update", "memory update"],
]);
/** The titles of the asides that start folded. The reader's own choices carry over to other instances. */
const folded = new Set([...TITLES.values(), "memory before", "memory after"]);

let run = runs[0], lifetime = run.lifetimes[0], number = 0;
let search = { pattern: null, scope: null, hits: [] };

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const rounded = (value) => String(Number(value.toFixed(3)));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sought = (kind) => (search.scope === null || search.scope === kind ? search.pattern : null);

function marked(text, pattern) {
  const parts = [];
  let end = 0;
  for (const match of pattern ? text.matchAll(pattern) : []) {
    parts.push(text.slice(end, match.index), element("mark", "", match[0]));
    end = match.index + match[0].length;
    if (parts.length >= 2 * MOST_MARKS) break;
  }
  return [...parts, text.slice(end)];
}

/** A text that folds away, and is laid out only once it is open. */
function fold(kind, pieces, title = TITLES.get(kind) ?? kind) {
  const text = pieces.join(""), pattern = sought(kind);
  const summary = element("summary", "", title, element("small", "", counted(text.length, "character")));
  const details = element("details", "", summary);
  const fill = () => details.children[1] ?? details.append(element("pre", "", ...marked(text, pattern)));
  details.open = !folded.has(title) || (pattern !== null && text.search(pattern) >= 0);
  if (details.open) fill();
  summary.onclick = () => {
    folded[details.open ? "add" : "delete"](title);
    fill();
  };
  return details;
}

function showArm(arm, { steps }) {
  const rows = steps.map(({ action, observation, reward, asides }) => {
    const said = (when) => asides.filter(({ after }) => after === when).map(({ kind, text }) => fold(kind, text));
    const row = element("div", "");
    for (const part of [
      ...said(false),
      action !== null && element("pre", action.trim() ? "action" : "action empty", ...marked(action, sought("action"))),
      element("pre", "observation", ...marked(observation, sought("observation"))),
      reward && element("small", "reward", `reward ${rounded(reward)}`),
      ...said(true),
    ]) {
      if (part) row.append(part);
    }
    return row;
  });
  const total = steps.reduce((sum, { reward }) => sum + reward, 0);
  const outcome = steps.length ? `reward ${rounded(total)} in ${counted(steps.length - 1, "step")}` : "no transcript";
  byId(arm).replaceChildren(element("h4", arm, `${arm}: ${outcome}`), ...rows);
}

function showMemory([before, after]) {
  const around = [["memory before", before], ["memory after", after]].filter(([, pieces]) => pieces);
  byId("memory").replaceChildren(...around.map(([title, pieces]) => fold("memory", pieces, title)));
  const say = (text) => byId("change").replaceChildren(element("p", "", text));
  if (!before && !after) return say("This agent shows no memory as text.");
  if (!after) return say("The store does not have the memory after this instance.");
  const changes = difference(sentences(before ?? []), sentences(after));
  if (changes.every(([change]) => change === "same")) return say("No line of it changed.");
  const listing = element("pre", "");
  for (const [change, lines] of changes) {
    const hidden = change === "same" ? lines.length - 2 * CONTEXT_LINES : 0;
    const nodes = (some) => some.map((line) => element(change === "same" ? "span" : change, "", line));
    const shown = hidden < 2 ? nodes(lines) : [
      ...nodes(lines.slice(0, CONTEXT_LINES)),
      element("small", "", `${counted(hidden, "line")} unchanged`),
      ...nodes(lines.slice(-CONTEXT_LINES)),
    ];
    for (const node of shown) listing.append(node);
  }
  byId("change").replaceChildren(listing);
}

function showPlace() {
  const phase = lifetime.phases.findLast(({ start }) => start <= number);
  const notes = [];
  if (phase.start && number === phase.start) {
    notes.push(`drift ${phase.returns ? "back " : ""}to concept ${phase.concept}`);
  }
  if (phase.start && number < phase.start + phase.blend) notes.push(`concept ${phase.concept} is fading in`);
  byId("place").replaceChildren(
    `Instance ${number}, concept ${lifetime.concepts[number]} `,
    ...notes.map((note) => element("span", "drift", note)),
  );
  const drifts = lifetime.phases.slice(1).map(({ start }) => start);
  for (const [id, target] of [
    ["last-drift", drifts.findLast((start) => start < number)],
    ["last", number - 1],
    ["next", number + 1],
    ["next-drift", drifts.find((start) => start > number)],
  ]) {
    byId(id).disabled = !(target in lifetime.instances);
    byId(id).onclick = () => go(run, lifetime, target);
  }
}

function showOmitted() {
  const omitted = run.omitted ? [`world${/^\d+$/.test(run.omitted) ? "" : "s"} ${run.omitted}`] : [];
  for (const { seed, instances, concepts } of run.lifetimes) {
    const [first, last] = [instances.length, concepts.length - 1];
    if (first <= last) omitted.push(`${first < last ? `instances ${first} to` : "instance"} ${last} of world ${seed}`);
  }
  if (run.lanes > 1) omitted.push("all lanes but each world's first, which the store lacks too");
  const [store, env, agent] = [byId("runs").dataset.store, run.env, run.agent].map((text) => JSON.stringify(text));
  const worlds = `This run has ${counted(run.worlds, "world")}`;
  byId("omitted").replaceChildren(
    omitted.length ? `${worlds}. Left out of this page: ${omitted.join("; ")}. ` : `${worlds}, and nothing is left out. `,
    "To read any world whole: ",
    element("code", "", `clenvs.load(${store}).transcript(${env}, ${agent}, seed=${run.example}, arm="stateful")`),
  );
  byId("lanes").textContent = run.lanes > 1 ? `, as the mean of ${run.lanes} lanes` : "";
}

function drawTimeline() {
  const svg = byId("timeline"), length = lifetime.concepts.length, width = (svg.clientWidth - AXIS) / length;
  const rewards = ARMS.flatMap((arm) => lifetime[arm]);
  const [low, high] = [Math.min, Math.max].map((pick) => rewards.reduce((a, b) => pick(a, b), 0));
  const x = (instance) => AXIS + instance * width;
  const y = (row, reward) => TOP + (row + 1) * ROW - 4 - ((ROW - 8) * (reward - low)) / (high - low || 1);
  const draw = (tag, attributes, text = "") => {
    const node = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
  };
  const band = (name, first, count, top = TOP, height = BOTTOM - TOP) =>
    draw("rect", { class: name, x: x(first), width: Math.max(2, count * width), y: top, height });

  svg.replaceChildren();
  band("current", number, 1);
  lifetime.phases.forEach(({ start, concept, blend }, place) => {
    const end = lifetime.phases[place + 1]?.start ?? length;
    if (start && blend) band("blend", start, blend);
    if (start) draw("line", { class: "drift", x1: x(start), x2: x(start), y1: 0, y2: BOTTOM });
    if ((end - start) * width > 14) draw("text", { x: x((start + end) / 2), y: 12, "text-anchor": "middle" }, concept);
  });
  ARMS.forEach((arm, row) => {
    const bars = lifetime[arm].map((reward, at) => `M${x(at + 0.5)},${y(row, 0)}V${y(row, reward)}`);
    draw("path", { class: `bars ${arm}`, d: bars.join(""), "stroke-width": width > 3 ? 0.7 * width : width });
    draw("path", { class: `bars ${arm}`, d: `M${x(0)},${y(row, 0)}H${x(length)}`, "stroke-width": 0.5 });
    draw("text", { class: arm, x: 0, y: TOP + (row + 0.6) * ROW }, arm);
  });
  byId("scale").textContent = `${rounded(low)} to ${rounded(high)}`;
  const shown = lifetime.instances.length;
  if (shown < length) band("omitted", shown, length - shown);
  for (const hit of search.hits) if (hit.lifetime === lifetime) band("hit", hit.number, 0.9, BOTTOM + 2, 5);
  draw("text", { x: x(0), y: BOTTOM + 20 }, "instance 0");
  draw("text", { x: x(length), y: BOTTOM + 20, "text-anchor": "end" }, length - 1);
  svg.onclick = ({ clientX }) => go(run, lifetime, (clientX - svg.getBoundingClientRect().x - AXIS) / width);
}

function go(toRun, toLifetime, toNumber) {
  [run, lifetime] = [toRun, toLifetime];
  number = Math.max(0, Math.min(Math.floor(toNumber), lifetime.instances.length - 1));
  byId("run").selectedIndex = runs.indexOf(run);
  byId("world").replaceChildren(...run.lifetimes.map(({ seed }) => new Option(seed)));
  byId("world").selectedIndex = run.lifetimes.indexOf(lifetime);
  Object.assign(byId("instance"), { value: number, max: lifetime.instances.length - 1 });
  showOmitted();
  showPlace();
  drawTimeline();

  const instances = unpacked(lifetime);
  for (let skipped = 0; skipped < number; skipped++) instances.next();
  const instance = instances.next().value;
  byId("arms").style.setProperty("--rows", 1 + Math.max(...ARMS.map((arm) => instance[arm].steps.length)));
  for (const arm of ARMS) showArm(arm, instance[arm]);
  showMemory(instance.stateful.memories);
  for (const mark of byId("transcripts").querySelectorAll("pre > mark:first-of-type")) {
    mark.parentNode.scrollTop = mark.offsetTop - 60;
  }
}

function listHits(first) {
  for (const hit of search.hits.slice(first, first + HITS_AT_ONCE)) {
    const where = `${hit.run.env}: ${hit.run.agent}, world ${hit.lifetime.seed}, instance ${hit.number} `;
    const excerpt = element("code", "", ...marked(hit.excerpt, search.pattern));
    const button = element("button", "hit", where, element("small", "", hit.places.join(", ")), excerpt);
    button.onclick = () => {
      byId("hits").querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.setAttribute("aria-current", "true");
      go(hit.run, hit.lifetime, hit.number);
    };
    byId("hits").append(button);
  }
  if (first + HITS_AT_ONCE >= search.hits.length) return;
  const more = byId("hits").appendChild(element("button", "more", "More\u2026"));
  more.onclick = () => {
    more.remove();
    listHits(first + HITS_AT_ONCE);
  };
}

async function find() {
  const query = byId("query").value, scope = kinds[byId("scope").selectedIndex - 1] ?? null;
  const pattern = query ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : null;
  const own = (search = { pattern, scope, hits: [] });
  byId("hits").replaceChildren();
  byId("found").textContent = query && "Searching\u2026";
  let searched = 0, pause = 0;
  for (const each of query ? runs : []) {
    for (const life of each.lifetimes) {
      for (const hit of matches(life, pattern, scope)) {
        searched++;
        if (hit.places.length) own.hits.push({ ...hit, run: each, lifetime: life });
        if (performance.now() < pause) continue;
        await new Promise((resume) => setTimeout(resume)); // so that typing goes on meanwhile
        if (search !== own) return;
        pause = performance.now() + 50;
      }
    }
  }
  listHits(0);
  go(run, lifetime, number);
  byId("found").textContent =
    query && `Found in ${own.hits.length.toLocaleString("en")} of the ${counted(searched, "instance")} in this page.`;
}

const seen = new Set(["action", "observation", "memory"]);
for (const instance of runs.flatMap(({ lifetimes }) => lifetimes.flatMap(({ instances }) => instances))) {
  for (const arm of ARMS) for (const { asides } of instance[arm].steps) asides.forEach(({ kind }) => seen.add(kind));
}
const kinds = [...seen];
byId("scope").append(new Option("everything"), ...kinds.map((kind) => new Option(TITLES.get(kind) ?? kind)));
byId("run").append(...runs.map(({ env, agent }) => new Option(`${env}: ${agent}`)));

byId("query").oninput = byId("scope").onchange = find;
byId("run").onchange = ({ target }) => {
  const chosen = runs[target.selectedIndex]; // stay in the same place, to compare two agents
  go(chosen, chosen.lifetimes.find(({ seed }) => seed === lifetime.seed) ?? chosen.lifetimes[0], number);
};
byId("world").onchange = ({ target }) => go(run, run.lifetimes[target.selectedIndex], number);
byId("instance").oninput = ({ target }) => target.value && go(run, lifetime, target.valueAsNumber);
addEventListener("resize", drawTimeline);
go(run, lifetime, 0);
