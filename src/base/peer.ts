import type { RequestFacts } from './request.ts';

type Socket = RequestFacts['socket'] & {
  readonly _handle?: { getpeername?(into: { address?: string }): number } | null;
};

const addresses = new WeakMap<Socket, string>();

/**
 * A socket's `remoteAddress`, without touching that getter where it can be helped. The getter adds a property to
 * the socket, and that change of shape slows Node's own HTTP code by a tenth for the life of the process.
 */
export function peerAddress(socket: Socket): string | undefined {
  // An app may set its own, as for the PROXY protocol.
  if (Object.hasOwn(socket, 'remoteAddress') || '_peername' in socket) return socket.remoteAddress;
  const known = addresses.get(socket);
  if (known !== undefined) return known;
  const found: { address?: string } = {};
  socket._handle?.getpeername?.(found);
  if (found.address === undefined) return socket.remoteAddress;
  addresses.set(socket, found.address);
  return found.address;
}
