// Stands in for a backend that bears only so much at once.
import { setTimeout as sleep } from 'node:timers/promises';

export const AT_A_TIME = 1000;
export const REGISTER_MS = 1000;

export const registry = {
  busy: 0,
  peak: 0,
  calls: 0,
  failures: 0,

  /** Gives each device a session. Work past the limit takes as long as any other, and then fails. */
  async register(devices) {
    this.calls++;
    this.busy += devices.length;
    this.peak = Math.max(this.peak, this.busy);
    const overloaded = this.busy > AT_A_TIME;
    await sleep(REGISTER_MS);
    this.busy -= devices.length;
    if (!overloaded) return devices.map((device) => `session-${device}`);
    this.failures += devices.length;
    throw new Error('The registry is overloaded.');
  },
};
