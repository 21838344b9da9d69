// Finds this thread's primary, and connects to it at first need.
import type { Reporter } from '../base/reporter.ts';
import { pm2App } from '../platform/pm2.ts';
import { isMainThread, threadId } from '../platform/thread.ts';
import { keepCountsAt, serveCounts } from './counts.ts';
import { ElectedLine } from './election.ts';
import { acceptChildren, connectToParent, isClusterWorker, loadCluster } from './ipc.ts';
import { PrimaryLink } from './link.ts';
import { type Group, type MeetingPlace, meetingPlace } from './meeting-place.ts';
import { CONNECTED, type Greeting, type Line, type Message, WORKERS } from './message.ts';
import { acceptLine, hasHadWorkers } from './primary.ts';
import { ChildThreads, connectToParentThread } from './threads.ts';

export type { PrimaryLink };

/** `self`: it is nobody's worker. A group: its parent has no agent, so it meets its siblings. */
type Route = 'self' | 'parent' | 'parent thread' | Group;

/** Workers inherit it, and so know at once whether their parent has an agent. */
const AGENT_PID = 'SPILLWAY_AGENT_PID';
const inheritedPid = Number(process.env[AGENT_PID]);

const threads = new ChildThreads();
let route: Route | undefined;
let line: Line | undefined;
let link: PrimaryLink | undefined;
let accepting = false;
let serves = false;
let heardFromPrimary = false;

/** Lets the workers that this thread starts from now on reach it. It costs nothing until one speaks. */
export function serveWorkers(reporter: Reporter): void {
  if (accepting) return;
  accepting = true;
  serveCounts();
  if (isMainThread()) process.env[AGENT_PID] = String(process.pid);
  acceptChildren((post) => acceptLine(post, reporter));
  threads.watch((message) => ownLine(reporter).post(message));
}

/** Throws an error that names the cause, if this is a worker that would have no way to reach the others. */
export function assertReachable(): void {
  const found = (route ??= findRoute());
  if (typeof found === 'object') placeOf(found);
}

/** This thread's link, made at first use, or undefined when it is nobody's worker. */
export function primaryLink(reporter: Reporter): PrimaryLink | undefined {
  return (route ??= findRoute()) === 'self' ? undefined : ownLink(reporter);
}

/** The same, but a primary has one too once it has workers, so that what it serves itself counts with theirs. */
export function sharingLink(reporter: Reporter): PrimaryLink | undefined {
  return hasHadWorkers() ? ownLink(reporter) : primaryLink(reporter);
}

/** Counts this thread among those that share each limit. One that only runs tasks is not. */
export function noteServing(): void {
  if (serves) return;
  serves = true;
  link?.declare(WORKERS, greeting());
}

function findRoute(): Route {
  const inThread = !isMainThread();
  if (inThread && inheritedPid === process.pid) return 'parent thread';
  if (!inThread && !isClusterWorker()) return 'self';
  // PM2's daemon is the parent of every app's workers, so it will not do even if it has an agent.
  const app = pm2App();
  if (app) return { ...app, ownerPid: process.ppid };
  if (inThread) return { name: 'threads', ownerPid: process.pid };
  return inheritedPid === process.ppid ? 'parent' : { name: process.argv[1] ?? '', ownerPid: process.ppid };
}

/** The same, but one who is nobody's worker is linked to itself. */
export function ownLink(reporter: Reporter): PrimaryLink {
  return (link ??= new PrimaryLink(ownLine(reporter), threadId(), greeting()));
}

function greeting(): Greeting {
  return { pid: process.pid, id: threadId() || (loadCluster().worker?.id ?? 0), serves };
}

function ownLine(reporter: Reporter): Line {
  return (line ??= connect((route ??= findRoute()), reporter));
}

function connect(to: Route, reporter: Reporter): Line {
  serveCounts();
  if (to === 'self') return connectToSelf(reporter);
  if (to === 'parent') return connectToParent(receive);
  if (to === 'parent thread') return connectToParentThread(receive);
  return new ElectedLine(
    {
      place: () => placeOf(to),
      receive,
      connected() {
        link?.receive({ topic: CONNECTED, thread: threadId() });
        threads.announceConnected();
      },
      accept: (post) => acceptLine(post, reporter),
      lead({ statePath }) {
        // If it has heard from no earlier primary, the service is starting anew.
        const release = keepCountsAt(statePath, heardFromPrimary, reporter);
        const { post, close } = connectToSelf(reporter);
        return {
          post,
          resign() {
            close();
            release();
          },
        };
      },
    },
    reporter,
  );
}

/** As on any other line, nothing is delivered before `post` returns. */
function connectToSelf(reporter: Reporter): Line & { close(): void } {
  const accepted = acceptLine((message) => queueMicrotask(() => receive(message)), reporter, threadId());
  return { connected: true, post: (message) => queueMicrotask(() => accepted.receive(message)), close: accepted.close };
}

function receive(message: Message): void {
  heardFromPrimary = true;
  if (message.thread === threadId()) link?.receive(message);
  else threads.deliver(message);
}

function placeOf(group: Group): MeetingPlace {
  return meetingPlace(group, `${process.pid}-${threadId()}`);
}
