// Building the page's elements. Strings always become text, never markup.

export const root = document.getElementById("review");
export const find = (selector) => root.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

/** Set properties, leaving alone those that already have their value, since each write can cost a layout. */
export function update(element, properties) {
  for (const [name, value] of Object.entries(properties)) if (element[name] !== value) element[name] = value;
}

export const write = (selector, textContent) => update(find(selector), { textContent });

const colours = {};
export const colour = (name) => (colours[name] ||= getComputedStyle(root).getPropertyValue(`--${name}`));

/** Give a cleared 2D context that is sharp on any screen, with its size, all in CSS pixels. */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  update(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return { context, width, height };
}

let toastTimer;
export function toast(text, bad = false) {
  const element = find("#toast");
  update(element, { textContent: text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)), className: bad ? "bad" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), bad ? 8000 : 3000);
}

export const complain = (error) => toast(error.message, true);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const meter = (...parts) =>
  make("div", { className: "meter" }, ...parts.map(([className, share]) => make("i", { className, style: `width: ${100 * share}%` })));

/** Replace a list's rows unless they look the same, which keeps a row from vanishing under a click or the focus. */
export function fill(selector, rows, whenEmpty) {
  const list = find(selector);
  const wanted = rows.length ? rows : [make("p", {}, whenEmpty)];
  while (list.children.length > wanted.length) list.lastChild.remove();
  wanted.forEach((row, index) => {
    const old = list.children[index];
    if (!old) list.append(row);
    else if (!old.isEqualNode(row)) old.replaceWith(row);
  });
}
