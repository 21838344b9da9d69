import { guarded, type Reporter } from '../../base/reporter.ts';
import { connectedWorkers, onWorkerMessage, tellWorkers } from '../../cluster/primary.ts';
import { primaryLink, type PrimaryLink } from '../../cluster/worker.ts';
import { backgroundClock } from '../../platform/clock.ts';
import type { AdminSettings } from '../../policy/sections/admin.ts';
import type { AgentSnapshot } from '../snapshot.ts';
import { openSite, type Site } from './site.ts';
import { Workers, type Fleet } from './workers.ts';

export interface Admin {
  /** Serves these settings, or hands them to the cluster's primary. It is cheap when nothing has changed. */
  follow(settings: AdminSettings | undefined): void;
  stop(): void;
}

// A worker gives the primary its settings once. The primary then asks, and the worker reports its snapshot.
const ENROL = 'admin';
const CAN_SERVE = 'can-serve-admin';
const ASK = 'survey';
const REPORT = 'report';

const cluster: Fleet = { ask: () => tellWorkers(ASK, undefined), connected: connectedWorkers };

/** Decides which process serves the admin port: the primary, for all of its workers, or this one if it is nobody's worker. */
export function createAdmin(snapshot: () => AgentSnapshot, reporter: Reporter): Admin {
  const workers = new Workers(cluster, backgroundClock);
  let wanted: AdminSettings | undefined;
  let served: AdminSettings | undefined;
  let handedOver: AdminSettings | undefined;
  let link: PrimaryLink | undefined;
  let site: Site | undefined;
  let stopped = false;
  /** The primary only keeps the counts of a `rateLimiter`, and has no agent to serve the port. */
  let alone = false;

  onWorkerMessage(CAN_SERVE, () => true);
  onWorkerMessage(REPORT, (body: AgentSnapshot, { key }) => workers.receive(key, body));
  onWorkerMessage(ENROL, (body: { settings?: AdminSettings }, { key }) => {
    workers.enrol(key, body.settings);
    settle();
  });

  function serve(settings: AdminSettings | undefined): void {
    if (settings === served) return;
    served = settings;
    if (!settings) {
      site?.close();
      site = undefined;
      return;
    }
    if (alone)
      reporter.log('warn', 'admin', 'the primary has not started its agent, so the admin port shows one worker');
    site ??= openSite(() => workers.survey(snapshot), reporter);
    site.configure(settings);
  }

  function settle(): void {
    if (wanted && !link && (link = primaryLink(reporter))) {
      link.on(ASK, () => guarded(reporter, 'admin', () => handedOver && link?.send(REPORT, snapshot())));
      void link.ask<boolean | undefined>(CAN_SERVE, undefined).then((canServe) => {
        alone = !canServe;
        guarded(reporter, 'admin', settle);
      });
    }
    if (link && handedOver !== wanted) link.declare(ENROL, { settings: (handedOver = wanted) });
    serve(stopped ? undefined : (workers.settings ?? (!link || alone ? wanted : undefined)));
  }

  return {
    follow(settings) {
      wanted = settings;
      settle();
    },
    stop() {
      stopped = true;
      wanted = undefined;
      settle();
    },
  };
}
