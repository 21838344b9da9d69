import { REASONS } from '../src/base/refusal.ts';
import type { QuotaStatus, RouteStatus, Status, WorkerStatus } from '../src/telemetry/admin/status.ts';
import { classLabel } from './classes.ts';
import { byId, element, type Content } from './dom.ts';
import { count, duration, lostShare, NONE, percent } from './format.ts';

/** Columns of class `wide` are left out on a narrow screen. */
type Column<Row> = readonly [heading: string, className: string, cell: (row: Row) => Content];

const ROUTES: Column<RouteStatus>[] = [
  ['Route', 'name', routeName],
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

export function drawTables({ routes, routesNotShown, quotas, workers }: Status): void {
  const note =
    routes.length === 0
      ? 'No requests yet.'
      : routesNotShown > 0
        ? `${routesNotShown} quieter ones are not shown.`
        : '';
  drawTable(byId('routes'), ROUTES, routes, note);
  drawTable(byId('quotas'), QUOTAS, quotas);
  drawTable(byId('workers'), WORKERS, workers);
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

function routeName({ route, kind }: RouteStatus): Content {
  return element(
    'span',
    '',
    element('bdi', '', route),
    kind === 'work' ? element('span', 'quiet', ' guarded call') : '',
  );
}

function refusedCell(route: RouteStatus): Content {
  const share = lostShare(route);
  const bar = element('span', 'bar');
  bar.style.setProperty('--share', `${share * 100}%`);
  return element('span', share > 0 ? 'bad' : 'quiet', bar, percent(share));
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
