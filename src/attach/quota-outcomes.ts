// Tells limits that count failures or successes how the app answered. For HTTP/1, see quota-headers.ts.
import type { ServerHttp2Stream } from 'node:http2';
import type { Duplex } from 'node:stream';
import type { QuotaClaim } from '../engine/quotas/quotas.ts';
import { replaceMethod } from './replace-method.ts';

export function isFailure(status: number): boolean {
  return status >= 400;
}

/** A gRPC call is answered by its trailers, which are the last thing that it sends. */
export function reportStreamOutcome(stream: ServerHttp2Stream, claim: QuotaClaim, isGrpc: boolean): void {
  stream.once('close', () => {
    if (!stream.headersSent) return;
    const { sentHeaders, sentTrailers } = stream;
    const code = isGrpc ? (sentTrailers?.['grpc-status'] ?? sentHeaders['grpc-status']) : 0;
    const failed = isFailure(Number(sentHeaders[':status'] ?? 200));
    if (failed || code !== undefined) claim.answered(failed || Number(code) !== 0);
  });
}

/** The app writes an upgrade's status line itself, as the first thing on the socket. */
export function reportUpgradeOutcome(socket: Duplex, claim: QuotaClaim): void {
  const undo = (['write', 'end'] as const).map((name) =>
    replaceMethod(
      socket as unknown as Record<typeof name, (...args: unknown[]) => unknown>,
      name,
      (original) =>
        (...args) => {
          for (const each of undo) each();
          const [first] = args;
          const start = Buffer.isBuffer(first) ? first.toString('latin1', 0, 12) : String(first);
          const status = /^HTTP\/1\.\d (\d{3})/.exec(start)?.[1];
          if (status) claim.answered(isFailure(Number(status)));
          return original.apply(socket, args);
        },
    ),
  );
}
