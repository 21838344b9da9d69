// Finds a response's status and its end (RFC 9112, section 6.3). Bodies are skipped, never kept,
// which is most of why the generator costs a fraction of what node:http does.

const MAX_HEAD_LENGTH = 64 * 1024;
const STATUS_LINE = /^HTTP\/1\.([01]) ([1-5]\d\d)(?: |\r|$)/;
const CONTENT_LENGTH = /\r\ncontent-length:[ \t]*(\d{1,15})[ \t]*(?:\r|$)/i;
const CHUNKED = /\r\ntransfer-encoding:[^\r]*chunked/i;
const CONNECTION = /\r\nconnection:[^\r]*?(close|keep-alive)/i;
const CHUNK_SIZE = /^([\da-f]{1,12})[ \t]*(?:;|$)/i;

type State = 'head' | 'body' | 'chunk-size' | 'chunk' | 'trailer' | 'until-close' | 'done';

export class MalformedResponse extends Error {}

export class ResponseParser {
  status = 0;
  /** The connection may carry another request. */
  reusable = false;
  #state: State = 'done';
  #bodiless = false;
  #text = '';
  #bytesLeft = 0;

  /** True when only the end of the connection can end this response. */
  get endsAtClose(): boolean {
    return this.#state === 'until-close';
  }

  expect(method: string): void {
    this.#state = 'head';
    this.#bodiless = method === 'HEAD';
    this.#text = '';
  }

  /** Reads the first `length` bytes, and says whether the response is complete. */
  push(bytes: Buffer, length: number): boolean {
    let at = 0;
    while (at < length && this.#state !== 'done' && this.#state !== 'until-close') {
      at = this.#bytesLeft > 0 ? this.#skip(at, length) : this.#readText(bytes, at, length);
    }
    // Bytes after the end would be taken for the next response.
    if (at < length) this.reusable = false;
    return this.#state === 'done';
  }

  #skip(at: number, length: number): number {
    const count = Math.min(this.#bytesLeft, length - at);
    this.#bytesLeft -= count;
    if (this.#bytesLeft === 0) this.#state = this.#state === 'chunk' ? 'chunk-size' : 'done';
    return at + count;
  }

  #readText(bytes: Buffer, at: number, length: number): number {
    const inHead = this.#state === 'head';
    const ending = inHead ? '\r\n\r\n' : '\r\n';
    const earlier = this.#text.length;
    const sliceEnd = Math.min(length, at + (inHead ? 1024 : 32));
    const text = this.#text + bytes.toString('latin1', at, sliceEnd);
    const end = text.indexOf(ending, Math.max(0, earlier - ending.length));
    if (end < 0) {
      if (text.length > MAX_HEAD_LENGTH) throw new MalformedResponse('response head over 64 KiB');
      this.#text = text;
      return sliceEnd;
    }
    this.#text = '';
    if (inHead) this.#readHead(text.slice(0, end));
    else if (this.#state === 'chunk-size') this.#readChunkSize(text.slice(0, end));
    else if (end === 0) this.#state = 'done';
    return at + end + ending.length - earlier;
  }

  #readHead(head: string): void {
    const statusLine = STATUS_LINE.exec(head);
    if (!statusLine) throw new MalformedResponse('not an HTTP/1 response');
    this.status = Number(statusLine[2]);
    if (this.status < 200) return;
    const connection = CONNECTION.exec(head)?.[1]?.toLowerCase();
    this.reusable = connection === undefined ? statusLine[1] === '1' : connection === 'keep-alive';

    if (this.#bodiless || this.status === 204 || this.status === 304) {
      this.#state = 'done';
    } else if (CHUNKED.test(head)) {
      this.#state = 'chunk-size';
    } else {
      const declared = CONTENT_LENGTH.exec(head);
      if (declared) {
        this.#bytesLeft = Number(declared[1]);
        this.#state = this.#bytesLeft > 0 ? 'body' : 'done';
      } else {
        this.reusable = false;
        this.#state = 'until-close';
      }
    }
  }

  #readChunkSize(line: string): void {
    const digits = CHUNK_SIZE.exec(line)?.[1];
    if (digits === undefined) throw new MalformedResponse('malformed chunk size');
    const size = Number.parseInt(digits, 16);
    this.#bytesLeft = size === 0 ? 0 : size + '\r\n'.length;
    this.#state = size === 0 ? 'trailer' : 'chunk';
  }
}
