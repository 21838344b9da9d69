import { guarded, type Reporter } from '../../base/reporter.ts';
import { loadCluster } from '../../cluster/message.ts';
import { onWorkerMessage, tellWorkers } from '../../cluster/primary.ts';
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
const ASK = 'survey';
const REPORT = 'report';

const cluster: Fleet = {
  ask: () => tellWorkers(ASK, undefined),
  connected() {
    const workers = Object.values(loadCluster().workers ?? {});
    return new Map(workers.flatMap((worker) => (worker?.isConnected() ? [[worker.process.pid ?? 0, worker.id]] : [])));
  },
};

/** Decides which process serves the admin port: this one, or the primary for all of its workers. */
export function createAdmin(snapshot: () => AgentSnapshot, reporter: Reporter): Admin {
  const workers = new Workers(cluster, backgroundClock);
  let wanted: AdminSettings | undefined;
  let served: AdminSettings | undefined;
  let handedOver: AdminSettings | undefined;
  let link: PrimaryLink | undefined;
  let site: Site | undefined;
  let stopped = false;

  onWorkerMessage(REPORT, (body: AgentSnapshot, pid) => workers.receive(pid, body));
  onWorkerMessage(ENROL, (body: { settings?: AdminSettings }, pid) => {
    workers.enrol(pid, body.settings);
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
    if (link) reporter.log('warn', 'admin', "the cluster's primary has no agent, so the admin port shows one worker");
    site ??= openSite(() => workers.survey(snapshot), reporter);
    site.configure(settings);
  }

  function settle(): void {
    if (wanted && !link && (link = primaryLink())) {
      link.on(ASK, () => guarded(reporter, 'admin', () => handedOver && link?.send(REPORT, snapshot())));
      void link.greeted.then(() => guarded(reporter, 'admin', settle));
    }
    if (link?.hasAgent && handedOver !== wanted) link.send(ENROL, { settings: (handedOver = wanted) });
    const servesItself = !stopped && (!link || link.hasAgent === false);
    serve(servesItself ? (workers.settings ?? wanted) : undefined);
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
