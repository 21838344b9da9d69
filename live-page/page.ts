import type { Sample, Status } from '../src/telemetry/admin/status.ts';
import { drawClasses } from './classes.ts';
import { byId, element, setText } from './dom.ts';
import { count, duration, isFallingBehind, lostPerSecond, lostShare, percent, refusedWord } from './format.ts';
import { drawStrain } from './strain.ts';
import { drawTables } from './tables.ts';

const POLL_MS = 1_000;
const TIMEOUT_MS = 5_000;
const HISTORY_MS = 300_000;

let history: readonly Sample[] = [];
let heardAt: Date | undefined;

async function poll(): Promise<void> {
  const status = await fetchStatus().catch(() => undefined);
  setTimeout(poll, POLL_MS);
  if (!status) {
    const age = heardAt ? ` The figures below are from ${heardAt.toLocaleTimeString('en-GB')}.` : '';
    return drawHeadline(
      'lost',
      'No answer from the service',
      `It has stopped, or its event loop is blocked.${age}`,
      [],
    );
  }
  heardAt = new Date();
  history = [...history, ...status.history].filter(({ at }) => at > status.now - HISTORY_MS);
  setText(byId('service'), status.service);
  setText(byId('settings'), settingsOf(status));
  drawHeadline(status.state, status.summary, detailOf(status), status.notices);
  drawClasses(status, history);
  drawStrain(status, history);
  drawTables(status);
}

async function fetchStatus(): Promise<Status | undefined> {
  const response = await fetch(`status?after=${history.at(-1)?.at ?? 0}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return response.ok ? ((await response.json()) as Status) : undefined;
}

function drawHeadline(state: string, summary: string, detail: string, notices: readonly string[]): void {
  document.body.dataset.state = state;
  document.title = `${summary} · Spillway`;
  setText(byId('summary'), summary);
  setText(byId('detail'), detail);
  byId('notices').replaceChildren(...notices.map((notice) => element('li', '', notice)));
}

function settingsOf({ mode, controller, policy, workers }: Status): string {
  const file = policy.file?.split(/[\\/]/).at(-1) ?? 'policy';
  const cluster = workers.length > 0 ? [`${workers.length} worker${workers.length === 1 ? '' : 's'}`] : [];
  return [`mode ${mode}`, `controller ${controller}`, `${file} ${policy.version}`, ...cluster].join(' · ');
}

/** How much, for how long, where, and who is spared. */
function detailOf({ state, requests, classes, routes, since, now }: Status): string {
  const shedding = state === 'shedding' || state === 'shadow-shedding';
  const began = shedding ? `Began ${duration(Math.max(1, Math.round((now - since) / 1000)) * 1000)} ago. ` : '';
  const offered = `${count(requests.offeredPerSecond)} requests a second`;
  if (requests.offeredPerSecond === 0) return `${began}No requests in the last few seconds.`;
  if (lostPerSecond(requests) === 0) {
    if (!isFallingBehind(requests)) return `${began}Serving all ${offered}.`;
    return `${began}Serving ${count(requests.servedPerSecond)} of ${offered}. The rest are waiting.`;
  }
  const spared = classes.filter(
    (flow) => flow.offeredPerSecond > 0 && lostPerSecond(flow) === 0 && !isFallingBehind(flow),
  );
  const names = new Intl.ListFormat('en-GB').format(spared.map(({ priority }) => priority));
  const verb = refusedWord(requests) === 'refused' ? 'are refused' : 'would be refused';
  const rest = spared.length > 0 ? ` All ${names} requests are served.` : '';
  const worst = routes.find(({ kind }) => kind === 'request');
  const mostly = worst && lostPerSecond(worst) > lostPerSecond(requests) / 2 ? `, mostly for ${worst.route}` : '';
  return `${began}${percent(lostShare(requests))} of ${offered} ${verb}${mostly}.${rest}`;
}

void poll();
