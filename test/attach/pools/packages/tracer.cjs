// OpenTelemetry with each library's instrumentation. The names of its spans gather in `globalThis.spans`.
const { GenericPoolInstrumentation } = require('@opentelemetry/instrumentation-generic-pool');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { KnexInstrumentation } = require('@opentelemetry/instrumentation-knex');
const { MongoDBInstrumentation } = require('@opentelemetry/instrumentation-mongodb');
const { MySQL2Instrumentation } = require('@opentelemetry/instrumentation-mysql2');
const { PgInstrumentation } = require('@opentelemetry/instrumentation-pg');
const { UndiciInstrumentation } = require('@opentelemetry/instrumentation-undici');
const { NodeTracerProvider } = require('@opentelemetry/sdk-trace-node');

globalThis.spans = [];
const processor = { onStart() {}, onEnd: (span) => globalThis.spans.push(span.name) };
const provider = new NodeTracerProvider({ spanProcessors: [processor] });
provider.register();
for (const Instrumentation of [
  GenericPoolInstrumentation,
  HttpInstrumentation,
  KnexInstrumentation,
  MongoDBInstrumentation,
  MySQL2Instrumentation,
  PgInstrumentation,
  UndiciInstrumentation,
]) {
  new Instrumentation({ requireParentSpan: false }).setTracerProvider(provider);
}
