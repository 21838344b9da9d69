// The clients that users run. `call(name)` resolves with whether it was served within the timeout.
import http2 from 'node:http2';
import grpc from '@grpc/grpc-js';
import { REPLY, SERVICE } from './service.mjs';

export const TIMEOUT_MS = 1000;

export function http2Client(port) {
  const session = http2.connect(`http://127.0.0.1:${port}`).on('error', () => {});
  const call = (name) =>
    new Promise((resolve) => {
      if (session.destroyed || session.closed) return resolve(false);
      const stream = session.request({ ':path': SERVICE[name].path }).on('error', () => {});
      const timer = setTimeout(() => {
        resolve(false);
        stream.close(http2.constants.NGHTTP2_CANCEL);
      }, TIMEOUT_MS);
      let status;
      stream.on('response', (headers) => (status = headers[':status']));
      stream.resume().on('close', () => {
        clearTimeout(timer);
        resolve(status === 200 && stream.rstCode === 0);
      });
    });
  return { call, close: () => session.destroy() };
}

export function grpcClient(port) {
  const Client = grpc.makeGenericClientConstructor(SERVICE, 'Work');
  const client = new Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  const call = (name) =>
    new Promise((resolve) => client[name](REPLY, { deadline: Date.now() + TIMEOUT_MS }, (error) => resolve(!error)));
  return { call, close: () => client.close() };
}
