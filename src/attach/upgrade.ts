// WebSocket handshakes, other upgrades and CONNECT. Node hands these over with their socket, and makes no response.
import type { IncomingMessage } from 'node:http';
import type { Server } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Transport } from '../engine/transport.ts';
import { answerFor } from './answer.ts';
import { type Deliver, gateEvent } from './events.ts';
import { answerAndClose } from './last-answer.ts';
import { admitInOrder, clientGaveUp, leaveLine, waitedInLineMs } from './pipeline.ts';
import { reportUpgradeOutcome } from './quota-outcomes.ts';
import type { Attachment } from './request-context.ts';

interface Upgrade {
  readonly request: IncomingMessage;
  readonly stream: Duplex;
  readonly deliver: () => void;
  started: boolean;
}

/** An app may pass an upgrade on from one server to another. */
const admitted = new WeakSet<IncomingMessage>();

/** An upgrade is admitted as any request is, and holds its slots only until its listeners return. */
export function gateUpgrades(server: Server, { engine }: Attachment): void {
  const transport: Transport<Upgrade> = {
    progress: ({ started, stream }) => (started ? 'success' : stream.destroyed ? 'gone' : 'working'),
    gaveUp: ({ request }) => clientGaveUp(request),
    waitedMs: ({ request }) => waitedInLineMs(request),
    start(upgrade, { claim }) {
      if (claim?.awaitsAnswer) reportUpgradeOutcome(upgrade.stream, claim);
      leaveLine(upgrade.request);
      upgrade.started = true;
      // With no context: what follows on the socket is not this request's work, and must outlive its deadline.
      upgrade.deliver();
    },
    refuse({ request, stream }, { claim }, refusal, redirect) {
      const answer = answerFor(request, refusal, redirect, claim?.headers, engine.policy);
      leaveLine(request);
      answerAndClose(stream, answer);
    },
    watch() {},
  };

  function admit(deliver: Deliver, ...args: unknown[]): boolean {
    const [request, stream] = args as [IncomingMessage & { upgrade?: boolean }, Duplex];
    // CONNECT over HTTP/2 was admitted as a stream, and an app may emit a mock.
    if (request?.httpVersionMajor !== 1 || !request.upgrade || admitted.has(request)) return deliver(...args);
    admitted.add(request);
    const upgrade = { request, stream, deliver: () => void deliver(...args), started: false };
    admitInOrder(engine.requests, request, undefined, upgrade, transport);
    return true;
  }

  for (const event of ['upgrade', 'connect']) gateEvent(server, event, admit);
}
