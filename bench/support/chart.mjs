// Line charts as standalone SVG. They bring their own background and follow the reader's light or dark scheme.

const PANEL = { width: 320, height: 250, left: 48, right: 16, top: 32, bottom: 44 };
const MARGIN = 12;
// Lines differ in dash as well as in hue, for readers who cannot tell the hues apart.
const LINES = [
  { light: '#0b62d6', dark: '#5eaaff', dash: 'none' },
  { light: '#c8362b', dark: '#ff7d72', dash: '7 3' },
  { light: '#a86400', dark: '#f0b23c', dash: '2 3' },
  { light: '#15803d', dark: '#56cf7c', dash: '9 3 2 3' },
  { light: '#8a3fd1', dark: '#c99bff', dash: '4 3' },
  { light: '#5b6470', dark: '#a6b0bc', dash: '13 4' },
];

const escape = (text) => String(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
const round = (value) => Number(value.toFixed(1));
const text = (x, y, content, classes = '') =>
  `<text x="${round(x)}" y="${round(y)}" class="${classes}">${escape(content)}</text>`;

/**
 * `panels` are `{ title, x, y, series: [{ name, points: [[x, y], ...] }] }`, laid out `columns` across, under one legend.
 * An axis is `{ label, unit, min, max, log, ticks }`, all optional. A point that is not finite breaks its line.
 * Series of the same name look the same in every panel, and the first one stands out.
 */
export function lineChart({ title, panels, columns = Math.min(panels.length, 3) }) {
  const panelWidth = columns === 1 ? 2 * PANEL.width : PANEL.width;
  const width = columns * panelWidth + 2 * MARGIN;
  const names = [...new Set(panels.flatMap((panel) => panel.series.map((series) => series.name)))];
  if (names.length > LINES.length) throw new RangeError(`A chart has room for ${LINES.length} series names`);
  const legend = drawLegend(names, width);
  const height = legend.bottom + Math.ceil(panels.length / columns) * PANEL.height + MARGIN;
  const drawn = panels.map((panel, index) => {
    const [x, y] = [
      MARGIN + (index % columns) * panelWidth,
      legend.bottom + Math.floor(index / columns) * PANEL.height,
    ];
    return `<g transform="translate(${x} ${y})">\n${drawPanel(panel, panelWidth, names)}\n</g>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" role="img">
<title>${escape(title)}</title>
<style>
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #e1e5ea; ${colours('light')} }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9ba6b2; --grid: #2b323b; ${colours('dark')} } }
text { font: 12px system-ui, sans-serif; fill: var(--ink) }
.title { font-size: 16px; font-weight: 600 } .heading { font-size: 13px; font-weight: 600 }
.faint { font-size: 11px; fill: var(--faint) } .middle { text-anchor: middle } .end { text-anchor: end }
.paper { fill: var(--paper) } .grid { stroke: var(--grid) } path { fill: none; stroke-linejoin: round }
${LINES.map(({ dash }, line) => `.line${line} { stroke: var(--line${line}); fill: var(--line${line}); stroke-width: ${line === 0 ? 2.8 : 1.6} } path.line${line} { fill: none; stroke-dasharray: ${dash} }`).join('\n')}
</style>
<rect class="paper" width="${width}" height="${height}" rx="6"/>
${text(MARGIN + 4, 28, title, 'title')}
${legend.svg}
${drawn.join('\n')}
</svg>
`;
}

const colours = (scheme) => LINES.map((line, index) => `--line${index}: ${line[scheme]};`).join(' ');

function drawLegend(names, width) {
  let [x, y] = [MARGIN + 4, 50];
  const entries = names.map((name, line) => {
    const entryWidth = 50 + name.length * 6.6;
    if (x + entryWidth > width) [x, y] = [MARGIN + 4, y + 18];
    const entry = `<path class="line${line}" d="M${round(x)} ${y - 4}h28"/>${text(x + 34, y, name)}`;
    x += entryWidth;
    return entry;
  });
  return { svg: entries.join('\n'), bottom: y + 10 };
}

function drawPanel({ title = '', x = {}, y = {}, series }, width, names) {
  const [left, right, top, bottom] = [PANEL.left, width - PANEL.right, PANEL.top, PANEL.height - PANEL.bottom];
  const points = series.flatMap((one) => one.points);
  const across = scale(
    x,
    points.map((point) => point[0]),
    left,
    right,
  );
  const up = scale(
    y,
    points.map((point) => point[1]),
    bottom,
    top,
  );
  const label = (axis, tick) => `${tick.toLocaleString('en-US', { maximumSignificantDigits: 6 })}${axis.unit ?? ''}`;
  return [
    text(4, 18, [title, y.label].filter(Boolean).join(': '), 'heading'),
    ...up.ticks.map(
      (tick) =>
        `<path class="grid" d="M${left} ${up.place(tick)}H${right}"/>` +
        text(left - 6, up.place(tick) + 4, label(y, tick), 'faint end'),
    ),
    ...across.ticks.map((tick) => text(across.place(tick), bottom + 16, label(x, tick), 'faint middle')),
    text((left + right) / 2, bottom + 32, x.label ?? '', 'faint middle'),
    // Last to first, so that the first lies on top.
    ...series.toReversed().map((one) => drawLine(one.points, names.indexOf(one.name), across, up)),
  ].join('\n');
}

function drawLine(points, line, across, up) {
  let path = '';
  let dots = '';
  let joined = false;
  for (const [x, y] of points) {
    const finite = Number.isFinite(x) && Number.isFinite(y);
    if (finite) path += `${joined ? 'L' : 'M'}${across.place(x)} ${up.place(y)}`;
    if (finite && points.length <= 16)
      dots += `<circle class="line${line}" cx="${across.place(x)}" cy="${up.place(y)}" r="1.4"/>`;
    joined = finite;
  }
  return `<path class="line${line}" d="${path}"/>${dots}`;
}

/** Maps values to pixels. Values beyond a given `min` or `max` are drawn on that edge. */
function scale(axis, allValues, fromPixel, toPixel) {
  const values = allValues.filter((value) => Number.isFinite(value) && (!axis.log || value > 0));
  const low = axis.min ?? values.reduce((a, b) => Math.min(a, b), axis.log ? (values[0] ?? 1) : 0);
  const high = axis.max ?? values.reduce((a, b) => Math.max(a, b), low);
  const ticks = axis.ticks ?? (axis.log ? powersOfTen(low, high) : roundSteps(low, high));
  const [min, max] = [axis.min ?? Math.min(low, ticks[0]), axis.max ?? Math.max(high, ticks.at(-1))];
  const warp = axis.log ? Math.log : (value) => value;
  function place(value) {
    const share = (warp(Math.min(Math.max(value, min), max)) - warp(min)) / (warp(max) - warp(min) || 1);
    return round(fromPixel + share * (toPixel - fromPixel));
  }
  return { place, ticks: ticks.filter((tick) => tick >= min && tick <= max) };
}

function powersOfTen(low, high) {
  const first = Math.floor(Math.log10(low));
  return Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, index) => 10 ** (first + index));
}

function roundSteps(low, high) {
  const roughStep = (high - low || 1) / 6;
  const step = [1, 2, 5, 10]
    .map((digit) => digit * 10 ** Math.floor(Math.log10(roughStep)))
    .find((one) => one >= roughStep);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) =>
    Number(((first + index) * step).toPrecision(12)),
  );
}
