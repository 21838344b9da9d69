import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import type { WireRequest } from './request.ts';
import { ResponseParser } from './response-parser.ts';

/** A response's status, or the name of what went wrong, such as `ECONNRESET` or `timeout`. */
export type Answer = number | string;

// Every read is parsed before the next one, so all connections can share one buffer.
const readBuffer = Buffer.allocUnsafe(64 * 1024);

/** One HTTP/1.1 connection, carrying one request at a time. */
export class Connection {
  /** Resolves, never rejects, with nothing once connected or with the name of the failure. */
  readonly opened: Promise<string | undefined>;
  closed = false;
  idleSinceMs = performance.now();
  readonly #socket: Socket;
  readonly #parser = new ResponseParser();
  readonly #onClose: (connection: Connection) => void;
  #settleOpened!: (failure?: string) => void;
  #onAnswer: ((answer: Answer) => void) | undefined;
  #keepAlive = true;

  constructor(url: URL, tls: ConnectionOptions | undefined, onClose: (connection: Connection) => void) {
    const secure = url.protocol === 'https:';
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const options = {
      host,
      port: Number(url.port || (secure ? 443 : 80)),
      onread: { buffer: readBuffer, callback: (length: number) => this.#read(length) },
    };
    this.#onClose = onClose;
    this.opened = new Promise((resolve) => (this.#settleOpened = resolve));
    this.#socket = secure
      ? connectTls({ ...options, servername: isIP(host) ? undefined : host, ...tls })
      : connect(options);
    this.#socket
      .setNoDelay()
      .on(secure ? 'secureConnect' : 'connect', () => this.#settleOpened())
      .on('error', (error: NodeJS.ErrnoException) => this.close(error.code ?? error.message))
      .on('end', () => this.close(this.#parser.endsAtClose ? this.#parser.status : 'closed by the server'));
  }

  /** `onAnswer` is called exactly once. By then `closed` says whether the connection can be used again. */
  send(request: WireRequest, onAnswer: (answer: Answer) => void): void {
    this.#onAnswer = onAnswer;
    this.#keepAlive = request.keepAlive;
    this.#parser.expect(request.method);
    this.#socket.write(request.bytes);
  }

  /** The request in progress, if there is one, gets `answer`. */
  close(answer: Answer): void {
    if (this.closed) return;
    this.closed = true;
    this.#socket.destroy();
    this.#settleOpened(String(answer));
    this.#onClose(this);
    this.#answer(answer);
  }

  #read(length: number): boolean {
    let complete: boolean;
    try {
      complete = this.#parser.push(readBuffer, length);
    } catch (error) {
      this.close((error as Error).message);
      return false;
    }
    if (complete && this.#parser.reusable && this.#keepAlive) this.#answer(this.#parser.status);
    else if (complete) this.close(this.#parser.status);
    return true;
  }

  #answer(answer: Answer): void {
    const onAnswer = this.#onAnswer;
    this.#onAnswer = undefined;
    onAnswer?.(answer);
  }
}
