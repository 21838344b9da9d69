// An app with its own MeterProvider, from the packages in the folder that it is given.
// It registers it at once, or when asked for /register. /collect answers with what the provider collects.
const { createServer } = require('node:http');
const { createRequire } = require('node:module');

const [folder, when] = process.argv.slice(2);
const load = createRequire(`${folder}/`);
let collect;

function register() {
  const sdk = load('@opentelemetry/sdk-metrics');
  const exporter = new sdk.InMemoryMetricExporter(sdk.AggregationTemporality.CUMULATIVE);
  const reader = new sdk.PeriodicExportingMetricReader({ exporter, exportIntervalMillis: 3_600_000 });
  const accepted = load('@opentelemetry/api').metrics.setGlobalMeterProvider(
    new sdk.MeterProvider({ readers: [reader] }),
  );
  if (!accepted) throw new Error('Something else had registered with OpenTelemetry.');
  collect = async () => {
    const { resource, scopeMetrics } = (await reader.collect()).resourceMetrics;
    return { version: resource.attributes['telemetry.sdk.version'], metrics: scopeMetrics[0]?.metrics ?? [] };
  };
}
if (when === 'first') register();

const server = createServer(async (request, response) => {
  if (request.url === '/register') register();
  response.end(request.url === '/collect' ? JSON.stringify(await collect()) : 'ok');
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
