import type { Reporter } from '../base/reporter.ts';
import type { LoadedPolicy } from '../config/load.ts';
import type { Engine } from '../engine/engine.ts';
import { backgroundClock } from '../platform/clock.ts';
import { describeShedding } from './sentence.ts';

/** The lines that every operator sees: one at the start, and one as shedding starts and ends. */
export class Announcer {
  readonly #reporter: Reporter;
  #greeted = false;
  #episode: { readonly since: number; readonly reason: string } | undefined = undefined;

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  greet({ policy, file, version }: LoadedPolicy): void {
    if (this.#greeted) return;
    this.#greeted = true;
    const doing = policy.mode === 'shadow' ? 'Watching this process in shadow mode' : 'Protecting this process';
    const source = file ?? (version === 'default' ? 'the default policy' : `policy ${version}`);
    this.#reporter.log('info', 'started', `${doing}, with ${policy.controller.toUpperCase()} and ${source}`);
  }

  follow(engine: Engine): void {
    const { shedding, mode } = engine.status();
    const now = backgroundClock.now();
    if (shedding && !this.#episode) {
      this.#episode = { since: now, reason: shedding.reason };
      this.#reporter.log('warn', 'shedding-started', describeShedding(engine.snapshot()));
    } else if (!shedding && this.#episode) {
      const { since, reason } = this.#episode;
      const ended = mode === 'shadow' ? 'Shedding would have ended' : 'Shedding ended';
      this.#episode = undefined;
      this.#reporter.log('warn', 'shedding-ended', `${ended} after ${((now - since) / 1000).toFixed(0)} s (${reason})`);
    }
  }
}
