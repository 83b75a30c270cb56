// Masks as COCO has them: the lengths of alternating runs down the columns, background first.

/** Read compressed RLE: five bits a character, and from the fourth run on a difference from the one two before. */
export function unpack(text) {
  const runs = [];
  let value = 0;
  let shift = 0;
  for (let position = 0; position < text.length; position++) {
    const code = text.charCodeAt(position) - 48;
    value += (code & 31) * 2 ** shift;
    shift += 5;
    if (code & 32) continue;
    if (code & 16) value -= 2 ** shift;
    runs.push(runs.length > 2 ? value + runs.at(-2) : value);
    value = shift = 0;
  }
  return runs;
}

/** Set the foreground of `runs` to `value` in column-major `pixels`. */
export function stamp(pixels, runs, value) {
  let start = 0;
  runs.forEach((length, index) => {
    if (index % 2) pixels.fill(value, start, start + length);
    start += length;
  });
  return pixels;
}

export function toRuns(pixels) {
  const runs = [];
  for (let start = 0; start < pixels.length; ) {
    const found = pixels.indexOf(1 - (runs.length % 2), start);
    const end = found < 0 ? pixels.length : found;
    runs.push(end - start);
    start = end;
  }
  return runs;
}

/** Mark each pixel whose centre a round brush covers on its way between two points. */
export function sweep(pixels, { width, height }, [x0, y0], [x1, y1], size) {
  const radius = Math.max(size / 2, 0.5);
  const [dx, dy] = [x1 - x0, y1 - y0];
  const span = (a, b, limit) => [Math.max(0, Math.floor(Math.min(a, b) - radius)), Math.min(limit, Math.max(a, b) + radius)];
  const [[left, right], [top, bottom]] = [span(x0, x1, width), span(y0, y1, height)];
  for (let x = left; x < right; x++) {
    for (let y = top; y < bottom; y++) {
      const [px, py] = [x + 0.5 - x0, y + 0.5 - y0];
      const along = Math.min(1, Math.max(0, (px * dx + py * dy) / (dx * dx + dy * dy || 1)));
      if (Math.hypot(px - along * dx, py - along * dy) <= radius) pixels[x * height + y] = 1;
    }
  }
}

/** Give a mask's `fill` and pixel-exact `outline` as paths, its `area`, and its tight `box` or null. */
export function shapeOf(runs, height) {
  const columns = new Map(); // x -> the rows where foreground starts and stops, in turn
  let [position, area] = [0, 0];
  runs.forEach((length, index) => {
    const end = position + length;
    while (index % 2 && position < end) {
      const x = Math.floor(position / height);
      const stop = Math.min(end, (x + 1) * height);
      if (!columns.has(x)) columns.set(x, []);
      columns.get(x).push(position - x * height, stop - x * height);
      area += stop - position;
      position = stop;
    }
    position = end;
  });

  const [fill, outline] = [new Path2D(), new Path2D()];
  const line = (x0, y0, x1, y1) => (outline.moveTo(x0, y0), outline.lineTo(x1, y1));
  const pairs = (rows, use) => rows.forEach((row, index) => index % 2 && row > rows[index - 1] && use(rows[index - 1], row));
  let [top, bottom] = [height, 0];
  for (const [x, rows] of columns) {
    pairs(rows, (from, to) => fill.rect(x, from, 1, to - from));
    for (const row of rows) line(x, row, x + 1, row);
    // Merged, two columns' rows pair up into the stretches where just one of them is foreground.
    pairs([...rows, ...(columns.get(x - 1) ?? [])].sort((a, b) => a - b), (from, to) => line(x, from, x, to));
    if (!columns.has(x + 1)) pairs(rows, (from, to) => line(x + 1, from, x + 1, to));
    [top, bottom] = [Math.min(top, rows[0]), Math.max(bottom, rows.at(-1))];
  }
  const xs = [...columns.keys()];
  return { fill, outline, area, box: area ? [xs[0], top, xs.at(-1) + 1 - xs[0], bottom - top] : null };
}
