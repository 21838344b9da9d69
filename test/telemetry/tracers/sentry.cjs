const Sentry = require('@sentry/node');

Sentry.init({
  dsn: `${process.env.RECEIVER.replace('//', '//key@')}/1`,
  tracesSampleRate: 1,
  sendClientReports: false,
  spotlight: false,
});
setInterval(() => Sentry.flush(), 100).unref();

globalThis.inSpan = (name, work) => Sentry.startSpan({ name }, () => work());
