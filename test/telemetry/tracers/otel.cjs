// Each tracer here reports only to RECEIVER, and gives the app `inSpan(name, work)`.
const { trace } = require('@opentelemetry/api');
const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { NodeTracerProvider, SimpleSpanProcessor } = require('@opentelemetry/sdk-trace-node');

const exporter = {
  export(spans, done) {
    const body = JSON.stringify(
      spans.map((span) => {
        const { name, attributes, events, parentSpanContext } = span;
        return { ...span.spanContext(), name, attributes, events, parentId: parentSpanContext?.spanId };
      }),
    );
    fetch(process.env.RECEIVER, { method: 'POST', body }).finally(() => done({ code: 0 }));
  },
  shutdown: async () => {},
};
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
new HttpInstrumentation().setTracerProvider(provider);

globalThis.inSpan = (name, work) =>
  trace.getTracer('app').startActiveSpan(name, (span) => work().finally(() => span.end()));
