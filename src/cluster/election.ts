// The line among workers whose parent has no agent. The first to arrive acts as their primary, and when it ends another does.
import type { Socket } from 'node:net';
import type { Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { exclude } from '../platform/own-servers.ts';
import type { MeetingPlace } from './meeting-place.ts';
import type { AcceptedLine, Line, Message, Post } from './message.ts';

const RECHECK_MS = 1000;
const NOBODY_THERE = ['ENOENT', 'ECONNREFUSED', 'ECONNRESET'];

interface Leadership {
  /** Its line to itself. */
  readonly post: Post;
  resign(): void;
}

export interface Candidate {
  /** It may throw, and is then asked again later. */
  place(): MeetingPlace;
  readonly receive: Post;
  /** It has reached a primary, which may be itself. */
  connected(): void;
  /** As the primary: takes another worker's line. */
  accept(post: Post): AcceptedLine;
  /** It has become the primary. */
  lead(place: MeetingPlace): Leadership;
}

export class ElectedLine implements Line {
  /** It stays true through a change of primary, which takes moments: what was not answered is asked again. */
  connected = true;
  readonly #candidate: Candidate;
  readonly #reporter: Reporter;
  #post: Post | undefined;

  constructor(candidate: Candidate, reporter: Reporter) {
    this.#candidate = candidate;
    this.#reporter = reporter;
    this.#join();
  }

  readonly post: Post = (message) => this.#post?.(message);

  readonly #join = (): void => {
    this.#post = undefined;
    this.#trying(() => {
      const place = this.#candidate.place();
      const path = place.latest();
      const socket = process.getBuiltinModule('node:net').connect(path).unref();
      const onRefused = (error: NodeJS.ErrnoException): void =>
        NOBODY_THERE.includes(error.code!) ? this.#trying(() => this.#stand(place, path)) : this.#fail(error);
      socket.once('error', onRefused).once('connect', () => {
        socket.off('error', onRefused).once('close', this.#join);
        this.#use(speak(socket, this.#candidate.receive));
      });
    });
  };

  #stand(place: MeetingPlace, gone: string): void {
    const server = process.getBuiltinModule('node:net').createServer().unref();
    const sockets = new Set<Socket>();
    let own: Leadership | undefined;
    const resign = (): void => {
      server.close();
      for (const socket of sockets) socket.destroy();
      own?.resign();
    };
    const lead = (): void => {
      const isLatest = place.claim(gone);
      const check = (): void => {
        if (isLatest?.()) return void backgroundClock.after(RECHECK_MS, () => this.#trying(check, resign));
        resign();
        this.#join();
      };
      if (isLatest?.()) this.#use((own = this.#candidate.lead(place)).post);
      check();
    };
    exclude(server);
    server.on('connection', (socket) => {
      const line = this.#candidate.accept(speak(socket.unref(), (message) => line.receive(message)));
      sockets.add(socket);
      socket.once('close', () => sockets.delete(socket) && line.close());
    });
    // Once it listens, an error is about one connection, whose worker tries again.
    server.on('error', (error) => server.listening || this.#fail(error));
    // A cluster's worker would otherwise ask the cluster's primary to listen for it.
    server.listen({ path: place.ownPath, exclusive: true }, () => this.#trying(lead, resign));
  }

  #use(post: Post): void {
    this.#post = post;
    this.connected = true;
    this.#candidate.connected();
  }

  #trying(step: () => void, undo?: () => void): void {
    try {
      step();
    } catch (error) {
      undo?.();
      this.#fail(error as Error);
    }
  }

  #fail({ message }: Error): void {
    const consequence = 'Each enforces its share of the rate limits meanwhile';
    if (this.connected)
      this.#reporter.log('warn', 'cluster-unshared', `Cannot reach the other workers: ${message}. ${consequence}.`);
    this.connected = false;
    backgroundClock.after(RECHECK_MS, this.#join);
  }
}

/** Messages are lines of JSON. */
function speak(socket: Socket, receive: Post): Post {
  let unfinished = '';
  socket.setEncoding('utf8').on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    try {
      for (const line of lines) receive(JSON.parse(line) as Message);
    } catch {
      socket.destroy();
    }
  });
  // `close` follows, and both ends act on that.
  socket.on('error', () => {});
  return (message) => void socket.write(`${JSON.stringify(message)}\n`);
}
