// A preload that listens to every decision.
require('node:diagnostics_channel').subscribe('spillway:decision', () => {});
