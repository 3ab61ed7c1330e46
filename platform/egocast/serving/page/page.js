// Labels and file names are other people's text, so they only ever become textContent.
const $ = (id) => document.getElementById(id);
const video = $("video");
const POLL_MILLISECONDS = 400;
const MOST_OBSERVED = 256;

const hues = new Map(); // Each is a golden angle from the one before.
let job = null; // The address of the newest upload's job.
let uploads = 0;
let shown = null; // The prediction on screen, with the forecasts that were asked for it.

async function call(path, options = {}) {
  const token = $("token").value.trim();
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  if (response.status === 401) askForToken();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(response.status === 401 ? "Enter the token, and choose the video again." : detail ?? response.statusText);
}

function askForToken() {
  $("token-label").hidden = false;
  $("token").focus();
}

function say(text, isError = false) {
  $("message").textContent = text;
  $("message").classList.toggle("error", isError);
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const name = (action) => `${action.verb} ${action.noun}`;
const clock = (seconds) => `${Math.floor(seconds / 60)}:${(Math.floor(10 * (seconds % 60)) / 10).toFixed(1).padStart(4, "0")}`;
const duration = () => (Number.isFinite(video.duration) ? video.duration : Math.max(1, ...shown.actions.map((each) => each.stop)));

function coloured(made, action) {
  if (!hues.has(name(action))) hues.set(name(action), (137.5 * hues.size) % 360);
  made.style.setProperty("--colour", `oklch(68% 0.14 ${hues.get(name(action))})`);
  return made;
}

async function read(file) {
  const turn = ++uploads;
  if (job) call(job, { method: "DELETE" }).catch(() => {});
  job = shown = null;
  $("result").hidden = true;
  $("invitation").textContent = file.name;
  $("progress").removeAttribute("value");
  $("progress").hidden = false;
  say("Uploading…");
  try {
    const body = new FormData();
    body.append("video", file);
    let status = await (await call("/v1/jobs", { method: "POST", body })).json();
    const own = `/v1/jobs/${status.id}`;
    if (turn !== uploads) return await call(own, { method: "DELETE" });
    job = own;
    while (status.status === "running" && turn === uploads) {
      say("Finding its actions…");
      $("progress").value = status.progress;
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      status = await (await call(own)).json();
    }
    if (status.error) throw new Error(status.error);
    const table = await (await call(`${own}/segments.csv`)).blob();
    if (turn === uploads) show(file, status.result, table);
  } catch (error) {
    if (turn === uploads) say(error.message, true);
  } finally {
    if (turn === uploads) $("progress").hidden = true;
  }
}

function show(file, { actions, futures }, table) {
  shown = { actions, begun: null, forecasts: new Map([[actions.length, futures], [0, []]]) };
  [video.src, $("download").href].forEach(URL.revokeObjectURL);
  video.src = URL.createObjectURL(file);
  $("download").href = URL.createObjectURL(table);
  $("actions").replaceChildren(...actions.map(row));
  $("result").hidden = false;
  say(actions.length ? "" : "It has no action that this pipeline knows.");
  drawTimeline();
  follow(0);
}

function row(action) {
  const button = element(
    "button",
    { onclick: () => seek(action.start) },
    element("span", { textContent: clock(action.start) }),
    element("span", { textContent: name(action), className: "name" }),
    element("meter", { value: action.score, title: "Confidence" }),
    element("span", { textContent: `${Math.round(100 * action.score)}%` }),
  );
  return element("li", {}, coloured(button, action));
}

function drawTimeline() {
  const share = (seconds) => `${(100 * seconds) / duration()}%`;
  const spans = shown.actions.map((action) => {
    const span = coloured(element("div", { title: name(action) }), action);
    Object.assign(span.style, { left: share(action.start), width: share(action.stop - action.start), height: `${25 + 75 * action.score}%` });
    return span;
  });
  $("spans").replaceChildren(...spans);
}

function seek(seconds) {
  video.currentTime = seconds;
  follow(seconds);
}

function follow(seconds) {
  if (!shown) return;
  $("playhead").style.left = `${(100 * seconds) / duration()}%`;
  // A browser may land just before the time that it was asked to seek to.
  const begun = shown.actions.filter((action) => action.start <= seconds + 0.001).length;
  $("actions").querySelectorAll("button").forEach((button, index) => {
    const isCurrent = index < begun && seconds < shown.actions[index].stop;
    if (isCurrent && !button.classList.contains("current") && !$("actions").matches(":hover")) {
      $("actions").scrollTop = button.offsetTop - $("actions").clientHeight / 2;
    }
    button.classList.toggle("current", isCurrent);
  });
  if (begun !== shown.begun) forecast(shown, (shown.begun = begun));
}

async function forecast(own, count) {
  const past = own.actions.slice(0, count).slice(-MOST_OBSERVED);
  let title = count ? `after ${name(past.at(-1))}` : "once an action has begun";
  try {
    if (!own.forecasts.has(count)) {
      const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ actions: past }) };
      own.forecasts.set(count, (await (await call("/v1/forecast", request)).json()).futures);
    }
  } catch (error) {
    title = `after the last action. ${error.message}`;
  }
  if (own !== shown || count !== own.begun) return;
  const futures = own.forecasts.get(count) ?? own.forecasts.get(own.actions.length);
  const chip = (action) => coloured(element("span", { textContent: name(action) }), action);
  $("after").textContent = title;
  $("futures").replaceChildren(...futures.map((future) => element("li", {}, ...future.map(chip))));
}

$("file").onchange = ({ target }) => {
  if (target.files.length) read(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (event.dataTransfer.files.length) read(event.dataTransfer.files[0]);
};
$("timeline").onclick = ({ clientX }) => {
  const { left, width } = $("timeline").getBoundingClientRect();
  seek((duration() * (clientX - left)) / width);
};
video.ontimeupdate = () => follow(video.currentTime);
video.ondurationchange = () => shown && drawTimeline();
video.onerror = () => say("This browser cannot play the video, but its actions are below.");

const health = await (await fetch("/health")).json();
$("pipeline").textContent = health.pipeline;
if (health.needs_token) askForToken();
