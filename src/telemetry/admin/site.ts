import type { Reporter } from '../../base/reporter.ts';
import { backgroundClock } from '../../platform/clock.ts';
import type { AdminSettings } from '../../policy/sections/admin.ts';
import { createPrometheusText } from '../metrics/prometheus.ts';
import { Monitor } from './monitor.ts';
import { createAdminPort, type AdminPort } from './port.ts';
import { createAdminHandler } from './routes.ts';
import type { Survey } from './survey.ts';

export interface Site {
  /** Moves the port if the settings name another. The history stays. */
  configure(settings: AdminSettings): void;
  close(): void;
}

const SAMPLE_MS = 1_000;

/** The admin port with everything behind it. It has its own timer, since a cluster's primary has no other. */
export function openSite(survey: () => Promise<Survey>, reporter: Reporter): Site {
  const { hostname } = process.getBuiltinModule('node:os');
  const monitor = new Monitor(`${process.env.OTEL_SERVICE_NAME || hostname()}, pid ${process.pid}`, backgroundClock);
  let allowedHosts: readonly string[] = [];
  let address = '';
  let port: AdminPort | undefined;
  let stopSampling: () => void;

  const handler = createAdminHandler(
    {
      // Made now and not at the first scrape, where loading the SDK would stall live requests.
      metrics: createPrometheusText(async () => (await survey()).readings),
      status: async (after) => monitor.status(await survey(), after),
      allowedHosts: () => allowedHosts,
    },
    reporter,
  );

  function sample(): void {
    stopSampling = backgroundClock.after(SAMPLE_MS, sample);
    survey()
      .then((latest) => {
        monitor.record(latest);
        // The port may have been busy, as it is while an earlier instance drains.
        port?.open();
      })
      .catch((error: unknown) => reporter.fault('admin', error));
  }
  sample();

  return {
    configure(settings) {
      allowedHosts = [settings.host, hostname(), ...settings.allowedHosts].map((name) => name.toLowerCase());
      if (address === `${settings.host} ${settings.port}`) return;
      address = `${settings.host} ${settings.port}`;
      port?.close();
      port = createAdminPort(settings, handler, reporter);
      port.open();
    },
    close() {
      stopSampling();
      port?.close();
      port = undefined;
    },
  };
}
