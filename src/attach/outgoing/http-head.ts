// Adds headers to a node:http request that has no socket yet.
import type { ClientRequest } from 'node:http';
import { type Headers, OWN_HEADERS } from './call.ts';

/** Members that Node has long had but does not declare. */
interface Buffered {
  _header: string | null;
  outputData: { data: unknown }[];
  outputSize: number;
}

/** The head is fixed as text by the first write, but it is still in the request's buffer until there is a socket. */
export function writeHeaders(request: ClientRequest, headers: Headers): void {
  const buffered = request as ClientRequest & Buffered;
  const before = buffered._header;
  if (!before) {
    for (const name of OWN_HEADERS) {
      if (name in headers) request.setHeader(name, headers[name]!);
      else request.removeHeader(name);
    }
    return;
  }
  const kept = before.split('\r\n').filter((line) => line && !OWN_HEADERS.includes(line.split(':')[0]!.toLowerCase()));
  const head = [...kept, ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`), '\r\n'].join('\r\n');
  buffered._header = head;
  const first = buffered.outputData[0];
  if (typeof first?.data !== 'string' || !first.data.startsWith(before)) return;
  first.data = head + first.data.slice(before.length);
  buffered.outputSize += head.length - before.length;
}
