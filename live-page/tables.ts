import { REASONS } from '../src/base/refusal.ts';
import type { QuotaStatus, ResourceStatus, RouteStatus, Status, WorkerStatus } from '../src/telemetry/admin/status.ts';
import { classLabel } from './classes.ts';
import { byId, element, type Content } from './dom.ts';
import { count, duration, lostShare, NONE, percent } from './format.ts';

/** Columns of class `wide` are left out on a narrow screen. */
type Column<Row> = readonly [heading: string, className: string, cell: (row: Row) => Content];

/** The table is above the charts, so it must stay short. */
const MAX_RESOURCES = 5;
const MAX_USERS = 3;

const RESOURCES: Column<ResourceStatus>[] = [
  ['Resource', 'name', ({ name, kind }) => named(name, kind)],
  ['In use', '', useCell],
  ['Waiting', 'number wide', ({ queued }) => count(queued)],
  ['At the door', 'number wide', ({ queuedAtDoor }) => count(queuedAtDoor)],
  ['Used by', 'name users', usersCell],
];

const ROUTES: Column<RouteStatus>[] = [
  ['Route', 'name', ({ route, kind }) => named(route, kind === 'work' ? 'guarded call' : '')],
  ['Class', '', ({ priority }) => classLabel(priority)],
  ['Refused', '', refusedCell],
  ['Why', 'wide', reasonCell],
  ['Offered/s', 'number', (route) => count(route.offeredPerSecond)],
  ['Served/s', 'number wide', (route) => count(route.servedPerSecond)],
  ['Mean wait', 'number wide', (route) => duration(route.meanWaitMs)],
  ['Mean latency', 'number wide', (route) => duration(route.meanLatencyMs)],
  ['Limit', 'number wide', (route) => count(route.limit)],
];

const QUOTAS: Column<QuotaStatus>[] = [
  ['Name', 'name', ({ name }) => element('bdi', '', name)],
  ['Allowed/s', 'number', (quota) => count(quota.allowedPerSecond)],
  ['Refused/s', 'number', ({ refusedPerSecond: rate }) => element('span', rate > 0 ? 'bad' : '', count(rate))],
  ['In shadow/s', 'number', (quota) => count(quota.shadowRefusedPerSecond)],
];

const WORKERS: Column<WorkerStatus>[] = [
  ['Worker', '', ({ id }) => String(id)],
  ['PID', 'wide', ({ pid }) => String(pid)],
  ['State', 'sentence', ({ summary }) => summary],
  ['Running', 'number', ({ inFlight }) => count(inFlight)],
  ['Waiting', 'number', ({ queued }) => count(queued)],
  ['Policy', 'wide', ({ policyVersion }) => policyVersion],
];

export function drawTables({ resources, routes, routesNotShown, quotas, workers }: Status): void {
  drawTable(
    byId('resources'),
    RESOURCES,
    resources.slice(0, MAX_RESOURCES),
    notShown(resources.length - MAX_RESOURCES),
  );
  drawTable(byId('routes'), ROUTES, routes, routes.length === 0 ? 'No requests yet.' : notShown(routesNotShown));
  drawTable(byId('quotas'), QUOTAS, quotas);
  drawTable(byId('workers'), WORKERS, workers);
}

function notShown(rows: number): string {
  return rows > 0 ? `${rows} quieter ${rows === 1 ? 'one is' : 'ones are'} not shown.` : '';
}

function drawTable<Row>(section: HTMLElement, columns: Column<Row>[], rows: readonly Row[], note = ''): void {
  section.hidden = rows.length === 0 && !note;
  const frame = section.querySelector('.scroll') ?? section.appendChild(element('div', 'scroll'));
  // Someone is copying a name, and a redraw would drop the selection.
  const selection = getSelection();
  if (selection && !selection.isCollapsed && frame.contains(selection.anchorNode)) return;
  const head = element('tr', '', ...columns.map(([heading, className]) => element('th', className, heading)));
  const body = rows.map((row) =>
    element('tr', '', ...columns.map(([, className, cell]) => element('td', className, cell(row)))),
  );
  const table = element('table', '', element('thead', '', head), element('tbody', '', ...body));
  frame.replaceChildren(rows.length > 0 ? table : '', element('p', 'quiet', note));
}

function named(name: string, remark: string): HTMLElement {
  return element('span', '', element('bdi', '', name), remark && element('span', 'quiet', ` ${remark}`));
}

function bar(share: number): HTMLElement {
  const made = element('span', 'bar');
  made.style.setProperty('--share', `${share * 100}%`);
  return made;
}

function useCell({ inUse, limit, size }: ResourceStatus): Content {
  if (limit === undefined) return element('span', '', bar(0), count(inUse));
  const lowered = size !== undefined && limit < size ? element('span', 'quiet', ` (size ${count(size)})`) : '';
  const share = Math.min(1, inUse / limit);
  const use = `${count(inUse)} of ${count(limit)}`;
  return element('span', share === 1 ? 'bad' : 'room', bar(share), use, lowered);
}

function usersCell({ routes }: ResourceStatus): Content {
  const users = routes.filter(({ share }) => share > 0).slice(0, MAX_USERS);
  if (users.length === 0) return element('span', 'quiet', NONE);
  return element('ul', '', ...users.map(({ route, share }) => element('li', '', named(route, percent(share)))));
}

function refusedCell(route: RouteStatus): Content {
  const share = lostShare(route);
  return element('span', share > 0 ? 'bad' : 'quiet', bar(share), percent(share));
}

function reasonCell({ reason, shadowRefusedPerSecond, degradedPerSecond }: RouteStatus): Content {
  const parts = [
    reason && (shadowRefusedPerSecond > 0 ? `${reason} (shadow)` : reason),
    degradedPerSecond > 0 && `${count(degradedPerSecond)}/s degraded`,
  ].filter(Boolean);
  const cell = element('span', parts.length > 0 ? '' : 'quiet', parts.join(', ') || NONE);
  if (reason) cell.title = REASONS[reason];
  return cell;
}
