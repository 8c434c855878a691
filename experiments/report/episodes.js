// The episode browser. A run's text reaches the page only as text nodes.
"use strict";
(() => {
  const ROWS = 100;
  const PHASES = {
    test: "held out", curve: "held out, between rounds", train: "training", ahead: "played ahead",
    replay: "replayed", misled: "when misled", relearn: "relearning", repaired: "when repaired",
  };
  const byId = (id) => document.getElementById(id);
  const [benchmarks, coloured, shared] = JSON.parse(byId("episode-data").textContent);
  const colours = new Map(coloured);
  const address = ({ policy, seed, id }) => `${policy}/${seed}/${id}`;
  const form = byId("filters");
  const reader = byId("reader");
  const body = byId("episode-list").querySelector("tbody");
  // The view is what the address bar says. All else follows from it.
  let view = {};
  // The folds that are open, by their keys. The history keeps them, so that Back restores them.
  let opened = new Set();
  let benchmark, episodes, addressed, origins, matching, chosen;

  const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
  const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
  const outcome = (episode) => (episode.success ? "success" : "failure");
  const verdict = (episode) => make(`b.${episode.success ? "good" : "bad"}`, outcome(episode));
  const quoted = (word) => (/^[\w+=:.,/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

  function make(selector, ...children) {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElement(tag);
    element.classList.add(...classes);
    element.append(...children.filter(Boolean));
    return element;
  }

  // Filled when it is first opened: an ancestry can be deep, and can meet a record many times.
  // `key` is the way to it from the pane, and `fill` gets it to extend.
  function folded(key, title, fill) {
    const details = make("details", make("summary", title));
    let filled = false;
    const fillOnce = () => {
      if (!filled) details.append(...fill(key).filter(Boolean));
      filled = true;
    };
    if (opened.has(key.join("/"))) {
      details.open = true;
      fillOnce();
    }
    details.addEventListener("toggle", () => {
      if (!details.isConnected) return;
      fillOnce();
      opened[details.open ? "add" : "delete"](key.join("/"));
      remember();
    });
    return details;
  }

  function remember() {
    history.replaceState({ opened: [...opened], scroll: scrollY }, "");
  }

  function named(episode) {
    const swatch = make("i.swatch");
    swatch.style.background = colours.get(episode.policy);
    return make("span", swatch, address(episode));
  }

  // Not URLSearchParams, which reads the + of "trajectory+jointcore" as a space.
  function parsed(hash) {
    const decoded = (text) => { try { return decodeURIComponent(text); } catch { return text; } };
    const pairs = [...hash.matchAll(/[#&](\w+)=([^&]*)/g)];
    return Object.fromEntries(pairs.map(([, key, value]) => [key, decoded(value)]));
  }

  function hashOf(values) {
    const encoded = (text) => encodeURIComponent(text.toWellFormed()).replaceAll("%2F", "/");
    return `#${Object.entries(values).filter(([, value]) => value).map(([key, value]) => `${key}=${encoded(value)}`).join("&")}`;
  }

  function link(episode, text) {
    const anchor = make("a", text);
    anchor.href = hashOf({ ...view, episode: address(episode) });
    return anchor;
  }

  function listed(place, draw) {
    const [length, first] = shared[place];
    const rest = length > first.length && make("p.soft", `and ${count(length - first.length)} more`);
    return [...first.map((item, at) => draw(shared[item], at)), rest];
  }

  function parents(episode, key, origin) {
    return [["Made from", origin[4]], ["Shown when it was made:", origin[5]]]
      .filter(([, place]) => shared[place][0])
      .map(([title, place], kind) => folded([...key, kind], `${title} ${counted(shared[place][0], "record")}`,
        (inner) => listed(place, (id, at) => memoryRecord(episode, [...inner, at], id, origin[0]))));
  }

  // A record of the policy's memory: one that was recalled, or an ancestor of the record `child`.
  function memoryRecord(episode, key, id, child, text, cost) {
    const origin = origins.get(address({ ...episode, id }));
    const source = origin?.[1] === "trajectory" && addressed.get(address({ ...episode, id }));
    const facts = [
      origin ? `${origin[1]}, ${origin[2] ? `round ${origin[2]}` : "before training"}` : "no origin in this report",
      cost !== undefined && `${count(cost)} ${benchmark.unit}`,
      child && `behind ${child}`,
    ];
    return make("div.record",
      make("b", id), " ", make("small", facts.filter(Boolean).join(", ")), " ",
      source && link(source, "read the episode"),
      make("div.text", text ?? (origin && shared[origin[3]])),
      ...(origin ? parents(episode, key, origin) : []));
  }

  function record(episode, key, [id, text, cost, recalled]) {
    if (recalled) return memoryRecord(episode, key, id, null, shared[text], cost);
    const facts = text === undefined ? "whose text the run did not keep" : `${count(cost)} ${benchmark.unit}`;
    return make("div.record", make("b", id), " ", make("small", `the env's own, ${facts}`),
      make("div.text", shared[text]));
  }

  function memory(episode, key, [shown, hidden, needed], before) {
    const [visible, leftOut] = [shared[shown][0], hidden === null ? 0 : shared[hidden][0]];
    if (!visible && !leftOut) return null;
    const title = [
      `Memory: ${counted(visible, "record")} shown`,
      leftOut && `${count(leftOut)} left out`,
      needed && `${count(needed)} of them needed`,
      visible && shown === before && "as before",
    ];
    const hiddenRecords = (inner) => listed(hidden, (item, at) => {
      const element = record(episode, [...inner, at], item);
      element.classList.add(at < needed ? "needed" : "pruned");
      if (at < needed) element.prepend(make("b.bad", "Needed: "));
      return element;
    });
    return folded(key, title.filter(Boolean).join(", "), () => [
      ...listed(shown, (item, at) => record(episode, [...key, at], item)),
      leftOut && folded([...key, "out"], "Left out by the pruner, the budget or the context", hiddenRecords),
    ]);
  }

  // The gold records, which hold the answer, that a keeper had dropped before the question came.
  function droppedGold(episode) {
    if (episode.success || episode.dropped === undefined) return null;
    return make("div.dropped", ...listed(episode.dropped, (gold) => {
      const when = gold.dropped === gold.arrived ? "was refused when it arrived"
        : `was dropped when record ${count(gold.dropped)} arrived`;
      return make("div.record.needed",
        make("b.bad", "Gold record lost: "), `record ${count(gold.arrived)} of ${count(gold.of)} ${when}. `,
        make("small", gold.id), make("div.text", shared[gold.text]));
    }));
  }

  // The page holds the way from itself to the run, so the command works from any folder.
  function explainCommand(episode) {
    if (episode.success || episode.raised) return null;
    let folder = benchmark.runs[episode.run];
    if (location.protocol === "file:" && !/^(\/|\w:)/.test(folder)) {
      const url = new URL(`${folder.split("/").map(encodeURIComponent).join("/")}/`, location.href);
      folder = decodeURIComponent(url.pathname).replace(/^\/(?=\w:)|\/$/g, "");
    }
    const words = [folder, address({ ...episode, policy: episode.stored })];
    if (words.some((word) => word.startsWith("-"))) words.unshift("--");
    return make("div", make("code", `jc-envs explain ${words.map(quoted).join(" ")}`), make("small.needs", shared[episode.needs]));
  }

  function pane(episode, other) {
    const steps = shared[episode.steps];
    const parting = other ? steps.findIndex((step, at) => step[2] !== shared[other.steps][at]?.[2]) : -1;
    const facts = [
      `score ${count(episode.score)}`, counted(steps.length, "step"), counted(episode.calls, "call"),
      `${count(episode.cost)} ${benchmark.unit} of memory`, episode.mode && `mode ${episode.mode}`,
    ];
    const list = make("ol");
    steps.forEach(([observation, thought, action, valid, ...records], at) => list.append(
      make(at === parting ? "li.differs" : "li",
        make("div.text", shared[observation]),
        memory(episode, [address(episode), at], records, steps[at - 1]?.[4]),
        shared[thought] && make("div.text.thought", shared[thought]),
        make("div.text.action", shared[action], " ",
          !valid && make("small.bad", "not understood "),
          at === parting && make("small", "first different action")))));
    return make("article.pane",
      make("header",
        make("h3", named(episode)),
        make("p", verdict(episode), " ", make("span.soft", facts.filter(Boolean).join(" · "))),
        episode.raised && make("p.bad", "The policy raised an error, which the section Errors has."),
        droppedGold(episode),
        explainCommand(episode)),
      list,
      make("p.text", make("b", "End. "), shared[episode.end]));
  }

  function read(episode, problems) {
    const others = [...colours.keys()].filter((policy) => policy !== episode.policy)
      .map((policy) => addressed.get(address({ ...episode, policy }))).filter(Boolean);
    const other = others.find(({ policy }) => policy === view.beside);
    if (view.beside && view.beside !== episode.policy && !other) problems.push(`“${view.beside}” has no episode on this task here.`);
    const beside = make("select", new Option("no other policy", ""),
      ...others.map((own) => new Option(`${own.policy} (${outcome(own)})`, own.policy, false, own === other)));
    beside.id = "beside";
    beside.onchange = () => {
      go({ episode: address(episode), beside: beside.value });
      byId("beside").focus();
    };
    const panes = make("div.panes", pane(episode, other), other && pane(other, episode));
    panes.style.setProperty("--steps", Math.max(1, ...[episode, other ?? episode].map((own) => shared[own.steps].length)));
    const phase = episode.phase === "test" ? PHASES.test : `${PHASES[episode.phase]}, round ${episode.round}`;
    reader.append(make("div",
      make("small", `${shared[episode.taskId]} · ${episode.type} · ${phase}`),
      make("p.task", make("b", "Task. "), shared[episode.task]),
      others.length && make("label", "Side by side with ", beside),
      panes));
  }

  // By keyboard, the whole list would stand before the episode. On a phone it would fill the screen.
  function turnToReader() {
    reader.focus({ preventScroll: true });
    if (reader.getBoundingClientRect().top > innerHeight / 2 || reader.getBoundingClientRect().top < 0) {
      reader.scrollIntoView();
    }
  }

  function showMore() {
    for (const episode of matching.slice(body.rows.length, body.rows.length + ROWS)) {
      const row = make(episode === chosen ? "tr.chosen" : "tr",
        make("td.words", link(episode, named(episode))),
        make("td.words", verdict(episode)),
        make("td.task", shared[episode.task].slice(0, 200)),
        ...[shared[episode.steps].length, episode.calls, episode.cost].map((n) => make("td", count(n))));
      row.onclick = (event) => {
        if (event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        go({ episode: address(episode) });
        turnToReader();
      };
      body.append(row);
    }
    byId("more").hidden = body.rows.length === matching.length;
  }

  function mentions(words) {
    const has = (text) => typeof text === "string" && text.normalize().toLowerCase().includes(words);
    const found = shared.map(has);
    const inRecords = (place) => shared[place][1].some((item) => has(shared[item][0]) || found[shared[item][1]]);
    const lists = new Map();
    const inList = (place) => lists.get(place) ?? lists.set(place, inRecords(place)).get(place);
    return (episode) => has(address(episode))
      || [episode.task, episode.taskId, episode.end].some((place) => found[place])
      || shared[episode.steps].some((step) => step.slice(0, 3).some((place) => found[place]) || inList(step[4]));
  }

  const facets = {
    policy: (episode) => episode.policy,
    seed: (episode) => String(episode.seed),
    phase: (episode) => episode.phase,
    outcome,
    type: (episode) => episode.type,
  };

  function load(wanted) {
    benchmark = wanted;
    episodes = benchmark.episodes.map((place) => shared[place]);
    addressed = new Map(episodes.map((episode) => [address(episode), episode]));
    origins = new Map(benchmark.origins.flatMap(([policy, seed, places]) =>
      places.map((place) => [address({ policy, seed, id: shared[place][0] }), shared[place]])));
    for (const [name, of] of Object.entries(facets)) {
      const values = [...new Set(episodes.map(of))];
      if (name === "seed" || name === "type") values.sort(new Intl.Collator("en", { numeric: true }).compare);
      form.elements[name].replaceChildren(new Option("all", ""),
        ...values.map((value) => new Option(name === "phase" ? PHASES[value] : value, value)));
    }
    byId("cost-name").textContent = `Memory (${benchmark.unit})`;
    byId("sample").textContent = episodes.length === benchmark.total ? `All ${counted(benchmark.total, "episode")}.`
      : `A sample of ${count(episodes.length)} of the ${count(benchmark.total)} episodes, drawn by task. It takes `
        + "failures and successes of every policy alike, so its counts are no rates. "
        + "episodes.csv lists every episode, and run.sqlite holds every transcript.";
  }

  function filter() {
    const tests = Object.entries(facets).filter(([name]) => view[name])
      .map(([name, of]) => (episode) => of(episode) === view[name]);
    const words = (view.text ?? "").trim().normalize().toLowerCase();
    if (words) tests.push(mentions(words));
    matching = episodes.filter((episode) => tests.every((test) => test(episode)));
    byId("episode-count").textContent = `${count(matching.length)} of ${counted(episodes.length, "episode")}`;
    body.replaceChildren();
    showMore();
  }

  function show(next) {
    const refilter = !matching || [...form.elements].some(({ name }) => (next[name] || "") !== (view[name] || ""));
    view = next;
    const wanted = view.benchmark ? benchmarks.find(({ name }) => name === view.benchmark) : benchmarks[0];
    if ((wanted ?? benchmarks[0]) !== benchmark) load(wanted ?? benchmarks[0]);
    const problems = [];
    for (const control of form.elements) {
      const value = view[control.name] ?? (control.name === "benchmark" ? benchmark.name : "");
      if (control.value !== value) control.value = value;
      if (control.selectedIndex < 0) problems.push(`This report has no ${control.name} “${value}”.`);
    }
    if (refilter) filter();
    chosen = wanted && (view.episode ? addressed.get(view.episode) : matching[0]);
    if (view.episode && !chosen) {
      const sampled = episodes.length < benchmark.total ? " It holds only a sample, and run.sqlite holds all." : "";
      problems.push(`This report has no episode “${view.episode}”.${sampled}`);
    }
    for (const row of body.rows) row.classList.toggle("chosen", matching[row.sectionRowIndex] === chosen);
    reader.replaceChildren();
    if (chosen) read(chosen, problems);
    byId("notice").textContent = problems.join(" ");
  }

  function go(changes, method = "pushState") {
    const hash = hashOf({ ...view, ...changes });
    remember();
    history[method]({ opened: [...opened] }, "", hash);
    show(parsed(hash));
  }

  // After a link, or Back or Forward.
  function follow() {
    const state = history.state ?? {};
    opened = new Set(state.opened);
    show(parsed(location.hash));
    if (view.episode && chosen) turnToReader();
    else if (Object.keys(view).length) (view.episode ? byId("pager") : form).scrollIntoView();
    if (state.scroll !== undefined) scrollTo(0, state.scroll);
  }

  form.elements.benchmark.append(...benchmarks.map(({ name }) => new Option(name, name)));
  form.elements.benchmark.parentNode.hidden = benchmarks.length < 2;
  form.oninput = ({ target: { name, value } }) => {
    if (name === "benchmark") view = {};
    matching = null;
    go({ [name]: value, episode: "" }, name === "text" ? "replaceState" : "pushState");
  };
  form.onsubmit = (event) => event.preventDefault();
  byId("more").onclick = showMore;
  reader.addEventListener("click", ({ target }) => { if (target.closest("a")) remember(); });
  addEventListener("hashchange", follow);
  follow();
})();
