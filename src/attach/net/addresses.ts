import type { Socket } from 'node:net';

/** The open connections of each address. It grows only with open sockets, which the descriptor limit bounds. */
export class AddressTable {
  readonly #open = new Map<string, Set<Socket>>();
  #sweepAtSize = 1024;

  /** Whether `address` has `cap` connections or more. */
  isFull(address: string, cap: number): boolean {
    const sockets = this.#open.get(address);
    if (sockets === undefined || sockets.size < cap) return false;
    this.#forgetGone(address, sockets);
    return sockets.size >= cap;
  }

  add(address: string, socket: Socket): void {
    if (this.#open.size >= this.#sweepAtSize) {
      for (const [other, sockets] of this.#open) this.#forgetGone(other, sockets);
      this.#sweepAtSize = 1024 + 2 * this.#open.size;
    }
    const sockets = this.#open.get(address);
    if (sockets === undefined) this.#open.set(address, new Set<Socket>().add(socket));
    else sockets.add(socket);
    socket.on('close', () => this.#forget(address, socket));
  }

  /** A socket that was sent to a child process loses its handle, and never emits `close`. */
  #forgetGone(address: string, sockets: Set<Socket>): void {
    for (const socket of sockets) if (socket.pending || socket.destroyed) this.#forget(address, socket);
  }

  #forget(address: string, socket: Socket): void {
    const sockets = this.#open.get(address);
    if (sockets?.delete(socket) && sockets.size === 0) this.#open.delete(address);
  }
}
