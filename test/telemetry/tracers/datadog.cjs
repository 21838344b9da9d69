Object.assign(process.env, {
  DD_TRACE_AGENT_URL: process.env.RECEIVER,
  DD_INSTRUMENTATION_TELEMETRY_ENABLED: 'false',
  DD_REMOTE_CONFIGURATION_ENABLED: 'false',
  DD_CRASHTRACKING_ENABLED: 'false',
  DD_FEATURE_FLAGS_ENABLED: 'false',
  DD_RUNTIME_METRICS_ENABLED: 'false',
  DD_PROFILING_ENABLED: 'false',
  DD_TRACE_GIT_METADATA_ENABLED: 'false',
  DD_TRACE_STARTUP_LOGS: 'false',
});
const tracer = require('dd-trace').init({ service: 'test', flushInterval: 0, protocolVersion: '0.4' });

globalThis.inSpan = (name, work) => tracer.trace(name, () => work());
