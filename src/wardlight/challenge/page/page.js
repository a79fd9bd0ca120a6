// Everything from the server enters the page as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const RANKS = {
  share: "Entries that cannot be told apart share a rank.",
  auprc: "Average precision decides where the Bayes factor for AUROC is under 19.",
};
let about;
let teamRequests = new AbortController(); // aborted at sign-out, so no late response is shown

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function fill(id, headings, rows) {
  const drawn = JSON.stringify([headings, rows], (_, value) => value?.outerHTML ?? value);
  if (byId(id).dataset.drawn === drawn) return; // which keeps the focus and any selection
  const row = (tag) => (cells) => element("tr", ...cells.map((c) => element(tag, ...[c].flat())));
  const parts = [element("thead", row("th")(headings)), element("tbody", ...rows.map(row("td")))];
  byId(id).replaceChildren(...(rows.length ? parts : []));
  byId(id).dataset.drawn = drawn;
}

function tell(text, isWrong = false) {
  byId("notice").textContent = text;
  byId("notice").className = isWrong ? "wrong" : "";
}

const reporting = (action) => async (event) => {
  event?.preventDefault();
  try {
    await action(event);
  } catch (error) {
    if (error.name !== "AbortError") tell(error.message, true);
  }
};

async function ask(path, options = {}) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const { signal } = teamRequests;
  const response = await fetch(`api/${path}`, { ...options, headers, signal, cache: "no-store" });
  if (response.status === 401) {
    signOut();
    throw new Error("That is no team's token. Ask the host for one.");
  }
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({}));
    throw new Error(detail ?? `The server answered ${response.status}.`);
  }
  return response;
}

const read = async (path) => (await ask(path)).json();
const figure = (number) => number?.toFixed(about.digits) ?? "";
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

async function showChallenge() {
  about = await read("challenge");
  document.title = byId("title").textContent = about.title;
  const facts = [["Outcome", about.outcome], ["Phase", about.phase], ["Results appear every", about.publish_every]];
  facts.push(...Object.entries(about.coming).map(([phase, time]) => [`Then ${phase}`, when(time)]));
  byId("facts").replaceChildren(
    ...facts.map(([name, value]) => element("div", element("dt", name), element("dd", value))),
  );
  const { time, memory, disk } = about.limits;
  byId("limits").textContent = `Each step has ${time}, ${memory} of memory, ${disk} of disk and no network.`;
  byId("synthetic").textContent = about.synthetic;

  const board = await read("leaderboard");
  const isFinal = board[0]?.set === "validation";
  const shown = isFinal ? "Final results, on the sealed test set." : "Each team's best entry so far.";
  byId("about-ranks").textContent = board.length ? `${shown} ${RANKS[about.ties]}` : "No score has been published.";
  const tests = isFinal ? ["Bayes factor over the next", "DeLong p"] : [];
  fill(
    "leaderboard",
    ["Rank", "Team", "AUROC", "95% CI", "Average precision", ...tests],
    board.map((row) => [
      row.rank,
      row.team,
      figure(row.auroc),
      row.lower === null ? "" : `${figure(row.lower)} to ${figure(row.upper)}`,
      figure(row.auprc),
      ...(isFinal ? [row.bayes_factor ?? "", row.delong_p ?? ""] : []),
    ]),
  );
}

function result(run) {
  if (!run) return "";
  return run.auroc === null ? run.status : `AUROC ${figure(run.auroc)}`;
}

function logButton(entry) {
  const button = Object.assign(element("button", "Log"), { className: "link" });
  button.onclick = reporting(async () => {
    const log = await (await ask(`entries/${entry}/log`)).text();
    Object.assign(byId("log"), { textContent: `Entry ${entry}, stage 1\n\n${log}`, hidden: false });
    byId("log").scrollTop = byId("log").scrollHeight; // a failure's cause is at the end
  });
  return button;
}

async function showTeam() {
  if (!sessionStorage.token) return;
  const [team, entries] = await Promise.all([read("team"), read("entries")]);
  const isScored = !["open", "closed"].includes(about.phase);
  const left = team.failures_left && team.entries_left;
  byId("team-name").textContent = team.name;
  byId("allowance").textContent = isScored ? `has ${left} of ${about.quota} scored entries left in this round.` : "";
  byId("sign-in").hidden = true;
  byId("team").hidden = false;
  fill(
    "entries",
    ["Entry", "Submitted", "Stage 1: synthetic", "Stage 2: real", "Sealed test", ""],
    entries.reverse().map((each) => [
      [each.entry, element("small", each.withdrawn ? "withdrawn" : each.sha256.slice(0, 12))],
      [when(each.submitted), element("small", each.phase)],
      [result(each.stage_1), element("small", each.message)],
      result(each.stage_2),
      result(each.validation),
      each.stage_1.status === "waiting" ? "" : logButton(each.entry),
    ]),
  );
}

function signOut() {
  delete sessionStorage.token;
  teamRequests.abort();
  teamRequests = new AbortController();
  byId("upload").reset();
  for (const id of ["team-name", "allowance", "log", "notice"]) byId(id).replaceChildren();
  byId("sign-in").hidden = false;
  byId("team").hidden = byId("log").hidden = true;
  fill("entries", [], []);
}

const refresh = reporting(async () => {
  await showChallenge();
  await showTeam();
});

byId("sign-in").onsubmit = reporting(async ({ target }) => {
  sessionStorage.token = encodeURIComponent(target.token.value.trim());
  target.reset();
  tell("");
  await refresh();
});

byId("sign-out").onclick = signOut;

byId("upload").onsubmit = reporting(async ({ target }) => {
  const [file] = target.entry.files;
  if (file.size > about.upload_mb * 1e6) throw new Error(`An upload may be at most ${about.upload_mb} MB.`);
  const button = target.querySelector("button");
  button.disabled = true;
  tell("Uploading…");
  try {
    const sent = await ask(`entries?trial=${target.trial.checked}`, { method: "POST", body: file });
    tell(`Entry ${(await sent.json()).entry} is in the queue.`);
    target.reset();
  } finally {
    button.disabled = false;
  }
  await refresh();
});

byId("download").onclick = reporting(async () => {
  const href = URL.createObjectURL(await (await ask("synthetic.zip")).blob());
  Object.assign(element("a"), { href, download: "synthetic.zip" }).click();
});

refresh();
setInterval(() => document.hidden || refresh(), 10_000);
