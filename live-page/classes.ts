import type { ClassFlow, Sample, Status } from '../src/telemetry/admin/status.ts';
import { Chart, type Line, type Moment } from './chart.ts';
import { byId, colored, element, setText } from './dom.ts';
import { compact, count, isFallingBehind, lostPerSecond, lostShare, percent, refusedWord } from './format.ts';

interface Card {
  readonly article: HTMLElement;
  readonly verdict: HTMLElement;
  readonly chart: Chart;
}

const cards = new Map<string, Card>();

export function classLabel(priority: string): HTMLElement {
  return colored(element('span', 'class', priority), priority);
}

export function flowIn(sample: Moment, priority: string): ClassFlow | undefined {
  return sample.classes.find((flow) => flow.priority === priority);
}

/** One card for each class that has had traffic, most important first. */
export function drawClasses(status: Status, history: readonly Sample[]): void {
  const { classes } = status;
  const shown = classes.map(({ priority }) => cardOf(priority));
  const section = byId('classes');
  if (shown.length !== section.children.length || shown.some(({ article }) => !article.isConnected)) {
    section.replaceChildren(...shown.map(({ article }) => article));
  }
  for (const flow of classes) {
    const { verdict, chart } = cardOf(flow.priority);
    const [text, tone] = verdictOn(flow);
    setText(verdict, text);
    verdict.className = `verdict ${tone}`;
    const shadowed = history.some((sample) => flowIn(sample, flow.priority)?.shadowRefusedPerSecond);
    chart.draw(linesOf(flow.priority, shadowed), history, status);
  }
}

function verdictOn(flow: ClassFlow): [text: string, tone: string] {
  if (lostPerSecond(flow) > 0) return [`${percent(lostShare(flow))} ${refusedWord(flow)}`, 'bad'];
  if (isFallingBehind(flow)) return ['queueing', 'bad'];
  return flow.offeredPerSecond > 0 ? ['all served', ''] : ['idle', 'quiet'];
}

function cardOf(priority: string): Card {
  let card = cards.get(priority);
  if (!card) {
    const verdict = element('span', 'verdict');
    const article = element('article', '', element('h2', '', classLabel(priority), verdict));
    const chart = new Chart(article, { height: 132, tick: (rate) => `${compact(rate)}/s`, minTop: 4, shadesGap: true });
    cards.set(priority, (card = { article, verdict, chart }));
  }
  return card;
}

function linesOf(priority: string, shadowed: boolean): Line[] {
  const rate = (read: (flow: ClassFlow) => number): Required<Pick<Line, 'value' | 'legend'>> => {
    const value = (sample: Moment): number => {
      const flow = flowIn(sample, priority);
      return flow ? read(flow) : 0;
    };
    return { value, legend: (sample) => `${count(value(sample))}/s` };
  };
  const refused = { color: 'refused', ...rate(lostPerSecond) };
  return [
    { name: 'offered', color: 'muted', ...rate((flow) => flow.offeredPerSecond) },
    { name: 'served', color: priority, style: 'filled', ...rate((flow) => flow.servedPerSecond) },
    // Real refusals show as the gap between the two, but shadow ones leave no gap.
    shadowed
      ? { ...refused, name: 'would be refused', style: 'dashed' }
      : { ...refused, name: 'refused', value: () => undefined },
  ];
}
