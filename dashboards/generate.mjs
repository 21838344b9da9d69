// Prints the Grafana dashboard: node dashboards/generate.mjs > dashboards/grafana.json
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';
import { ROWS } from './panels.mjs';

const datasource = { type: 'prometheus', uid: '${datasource}' };

function labelVariable(label, selector) {
  return new dashboard.QueryVariableBuilder(label)
    .datasource(datasource)
    .query(`label_values(${selector}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .current({ text: 'All', value: '$__all' })
    .multi(true)
    .includeAll(true)
    .allValue('.*');
}

function figure({ calm, alarmAt, showsName }) {
  const steps = [{ value: null, color: 'green' }, ...(alarmAt ? [{ value: alarmAt, color: 'red' }] : [])];
  return new stat.PanelBuilder()
    .span(showsName ? 8 : 4)
    .height(4)
    .noValue(calm)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .graphMode(common.BigValueGraphMode.None)
    .colorMode(common.BigValueColorMode.Background)
    .textMode(showsName ? common.BigValueTextMode.Name : common.BigValueTextMode.Value)
    .thresholds(new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps));
}

function chart() {
  const legend = new common.VizLegendOptionsBuilder()
    .showLegend(true)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom);
  const dashed = [{ id: 'custom.lineStyle', value: { fill: 'dash', dash: [6, 6] } }];
  return new timeseries.PanelBuilder()
    .span(8)
    .height(8)
    .min(0)
    .legend(legend)
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi))
    .showPoints(common.VisibilityMode.Never)
    .overrideByRegexp('/(^| )(offered|limit|size|target|\\(shadow\\))$/', dashed);
}

/** Grafana leaves a figure that shows names blank when it has no series, so its calm text is a series too. */
function queriesOf({ queries, showsName, calm }) {
  return Object.entries(showsName ? { ...queries, [calm]: `0 * absent(${Object.values(queries)[0]})` } : queries);
}

function panelOf(spec, id) {
  const panel = (spec.calm ? figure(spec) : chart()).id(id).title(spec.title).datasource(datasource);
  panel.unit(spec.unit ?? 'short');
  if (spec.description) panel.description(spec.description);
  for (const [index, [legend, expr]] of queriesOf(spec).entries()) {
    const query = new DataqueryBuilder().refId('ABCDEF'[index]).expr(expr).legendFormat(legend);
    panel.withTarget(spec.calm ? query.instant() : query.range());
  }
  return panel;
}

const board = new dashboard.DashboardBuilder('Spillway')
  .uid('spillway')
  .description('What is being shed, and why.')
  .tags(['spillway'])
  .refresh('10s')
  .time({ from: 'now-30m', to: 'now' })
  .tooltip(dashboard.DashboardCursorSync.Crosshair)
  .withVariable(new dashboard.DatasourceVariableBuilder('datasource').type('prometheus'))
  .withVariable(labelVariable('job', 'spillway_policy_active'))
  .withVariable(labelVariable('instance', 'spillway_policy_active{job=~"$job"}'));

let id = 0;
for (const [title, panels] of Object.entries(ROWS)) {
  board.withRow(new dashboard.RowBuilder(title).id(++id));
  for (const spec of panels) board.withPanel(panelOf(spec, ++id));
}
console.log(JSON.stringify(board.build(), undefined, 2));
