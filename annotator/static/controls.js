// Ties keys, buttons, sliders and text fields to the commands.

import { COMMANDS, GROUPS, isEnabled, setView } from "./commands.js";
import { find, make, root, update } from "./dom.js";
import { goTo, visit } from "./navigation.js";
import { onRedraw, redraw, state } from "./state.js";
import { submit } from "./sync.js";
import { matchingVideos } from "./videos.js";

const ICONS = {
  smart: "M3 2.5l9.5 4.5-4 1.5-1.5 4z",
  brush: "M13.5 2.5L7 9M6.5 9.5c-2.5-1-2 3-4 3.5 3 1 5.5-1 4-3.5z",
  erase: "M6 13.5L2 9.5l7-7 5 5-6 6zM5.5 6l5 5M8 13.5h6",
  undo: "M5.5 3l-3 3 3 3M2.5 6h7a3.5 3.5 0 010 7h-3",
  redo: "M10.5 3l3 3-3 3M13.5 6h-7a3.5 3.5 0 000 7h3",
  overlay: "M1 8c3.5-6 10.5-6 14 0-3.5 6-10.5 6-14 0zM8 6a2 2 0 100 4 2 2 0 000-4",
  boxes: "M2 2h12v12H2zM5.5 7h5v4h-5z",
  follow: "M8 3.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9M8 1v4M8 11v4M1 8h4M11 8h4",
  fit: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4",
  back: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
  play: "M4.5 2.5v11L13 8z",
  pause: "M5 3v10M11 3v10",
};
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const spell = (keys) => keys.replace(/\w+$/, (name) => KEY_NAMES[name] ?? name);
const byKeys = new Map(Object.values(COMMANDS).flatMap((command) => command.keys.map((keys) => [keys, command])));
const buttons = [...root.querySelectorAll("[data-command]")].map((button) => [button, COMMANDS[button.dataset.command]]);

function chord(event) {
  const key = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toUpperCase() : event.key;
  // Some keyboards need Shift, or AltGr (Ctrl and Alt), to type a digit or a bracket.
  if (/^[^A-Z]$/.test(key) && event.ctrlKey <= event.altKey && !event.metaKey) return key;
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...held.filter(Boolean), key].join(" ");
}

addEventListener("keydown", (event) => {
  const { target } = event;
  if (target.matches("input")) return void (event.key === "Escape" && target.blur());
  if (target.matches("button") && ["Enter", " "].includes(event.key)) return;
  const command = byKeys.get(chord(event));
  if (!command || (find("#help").open && command !== COMMANDS.help)) return;
  event.preventDefault();
  // In the middle of a stroke, a key that changes the frame would lose it.
  if (state.gesture && command !== COMMANDS.escape) return;
  if (isEnabled(command) && (command.repeats || !event.repeat)) command.run(event);
});

// A clicked button must not keep the focus, or Space and Enter would press it again.
root.addEventListener("mousedown", (event) => {
  if (event.target.closest("button")) event.preventDefault();
  if (!event.target.closest("input")) document.activeElement.blur();
});

for (const [button, command] of buttons) {
  button.title = `${command.label} (${spell(command.keys[0])})`;
  if (!button.textContent) button.ariaLabel = command.label;
  button.onclick = () => command.run();
  if (button.dataset.icon) {
    const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
    svg.setAttribute("viewBox", "0 0 16 16");
    path.setAttribute("d", ICONS[button.dataset.icon]);
    svg.append(path);
    button.prepend(svg);
  }
}

onRedraw(() => {
  for (const [button, command] of buttons) {
    update(button, { disabled: !isEnabled(command), ariaPressed: command.pressed ? `${command.pressed()}` : null });
  }
});
onRedraw(() => find("[data-icon=play] path").setAttribute("d", ICONS[state.playing ? "pause" : "play"]), () => [state.playing]);

for (const [name, commands] of Object.entries(GROUPS)) {
  const row = ({ label, keys }) => make("p", {}, make("span", {}, label), make("kbd", {}, spell(keys[0])));
  find("#help > div").append(make("section", {}, make("h2", {}, name), ...Object.values(commands).map(row)));
}

function onEnter(selector, use) {
  const input = find(selector);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (input.value.trim()) use(input);
    input.blur();
    redraw();
  });
}

onEnter("#frame", (input) => state.video && goTo(input.valueAsNumber));
onEnter("#search", () => matchingVideos().length && visit(matchingVideos()[0].key));
onEnter("#note", (input) => {
  if (state.video) submit({ kind: "note", frame: state.frame, text: input.value.trim() });
  input.value = "";
});
find("#search").oninput = () => redraw();
find("#size input").oninput = ({ target }) => redraw({ brushSize: target.valueAsNumber });
root.querySelectorAll(".band input").forEach((input, index) => {
  input.oninput = () => setView(state.view === "band" ? { band: input.valueAsNumber } : { three: state.three.with(index, input.valueAsNumber) });
});
find("#options").onpointerup = ({ target }) => target.blur();
