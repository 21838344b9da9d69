import type { Clock } from '../base/clock.ts';
import type { Random } from '../base/random.ts';
import type { Refusal } from '../base/refusal.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Target } from '../engine/calls.ts';
import type { Engine } from '../engine/engine.ts';
import type { Scope } from '../engine/transport.ts';
import type { Rate } from '../policy/policy.ts';
import type { ProtectionSettings } from '../policy/sections/outbound.ts';
import type { Limiter, LimiterSettings } from '../rate/limiter.ts';
import { Pace } from '../rate/pace.ts';
import { Call, type CallContext } from './call.ts';
import { Health } from './health.ts';
import { RateQueue, type Slots, type Turn } from './rate-queue.ts';
import type { ProtectionSnapshot } from './snapshot.ts';

export interface ProtectionDependencies {
  readonly engine: Engine;
  /** Its timers must keep the process alive. */
  readonly clock: Clock;
  readonly random: Random;
  readonly reporter: Reporter;
  captureScope(): Scope;
  openShared(settings: LimiterSettings): { readonly limiter: Limiter; close(): void };
}

/** Slots that came due this recently can still be had, or late timers and trips to Redis would lower the rate. */
const SLACK_MS = { local: 10, shared: 50 };
const NO_CONTEXT: CallContext = { priority: 'normal', deadlineAt: Infinity };

/** Everything that stands between callers and one host, or one guard's work. It outlives changes of settings. */
export class Protection {
  readonly name: string;
  readonly kind: ProtectionSnapshot['kind'];
  /** How errors name a call. */
  readonly subject: string;
  readonly engine: Engine;
  readonly clock: Clock;
  readonly target: Target;
  readonly health: Health;
  readonly rateQueue: RateQueue;
  settings!: ProtectionSettings;
  readonly dependencies: ProtectionDependencies;
  private rateSignature = '';
  /** Stands in for the rate queue in shadow mode, where nothing may wait. */
  private shadowPace: Pace | undefined = undefined;

  constructor(name: string, kind: ProtectionSnapshot['kind'], dependencies: ProtectionDependencies) {
    // A guard often wraps calls to a host of the same name, and the two must not share a limit.
    this.name = kind === 'host' ? `//${name}` : name;
    this.kind = kind;
    this.subject = kind === 'host' ? `A call to ${name}` : `A call to the guard "${name}"`;
    this.dependencies = dependencies;
    this.engine = dependencies.engine;
    this.clock = dependencies.clock;
    this.target = this.engine.calls.target(this.name, kind);
    this.health = new Health(this.clock, dependencies.random, this.target.route.limiter);
    this.rateQueue = new RateQueue(this.clock);
  }

  get enforcing(): boolean {
    return this.engine.policy.mode === 'enforce';
  }

  /** Call it again after a change of policy, whose mode and Redis matter here. */
  configure(settings: ProtectionSettings): void {
    const { allow, burst, shared } = (this.settings = settings);
    this.engine.calls.configure(this.target, settings);
    this.health.configure(settings);
    const signature = JSON.stringify(allow && [allow, burst, this.enforcing, shared && this.engine.policy.redis]) ?? '';
    if (signature === this.rateSignature) return;
    this.rateSignature = signature;
    this.shadowPace = allow && !this.enforcing ? this.paceFor(allow) : undefined;
    this.rateQueue.setSlots(allow && this.enforcing ? this.slotsFor(allow) : undefined);
  }

  /** Lets go of whatever waits, and of Redis. */
  close(): void {
    this.configure({ shared: false, throttle: false, retryShare: 0 });
  }

  begin(context = NO_CONTEXT, optional = false): Call {
    const call = new Call(this, context, optional);
    call.arrive();
    return call;
  }

  takeTurn(turn: Turn, deadlineAt: number, patient: boolean): 'go' | 'wait' | Refusal {
    if (!this.settings.allow) return 'go';
    const { queue } = this.engine.policy;
    const leftMs = deadlineAt === Infinity ? Infinity : deadlineAt - this.clock.now();
    // Admission refuses what has expired, and no slot is spent on it.
    if (leftMs <= 0) return 'go';
    const maxWaitMs = patient ? leftMs : Math.min(this.settings.maxWaitMs ?? queue.maxWaitMs, leftMs);
    if (!this.shadowPace) return this.rateQueue.join(turn, maxWaitMs, queue.maxLength);
    const { granted, waitMs } = this.shadowPace.reserve(maxWaitMs);
    return granted ? 'go' : { reason: 'rate-limit', retryAfterMs: waitMs };
  }

  snapshot(): ProtectionSnapshot {
    return { name: this.name, kind: this.kind, pacing: this.rateQueue.length, ...this.health.snapshot() };
  }

  private slotsFor(rate: Rate): Slots {
    const { shared, burst = 1 } = this.settings;
    if (shared) {
      const slack = Math.round((SLACK_MS.shared * rate.count) / rate.windowMs);
      const quota = { allow: rate, algorithm: 'token-bucket', burst: burst + slack } as const;
      // Opened by the first call, so that a process that makes none never connects to Redis.
      let open: ReturnType<ProtectionDependencies['openShared']> | undefined;
      return {
        rate,
        take: () =>
          (open ??= this.dependencies.openShared({ name: `outbound:${this.name}`, quota })).limiter.take('', 1),
        close: () => open?.close(),
      };
    }
    const pace = this.paceFor(rate);
    return {
      rate,
      take() {
        const { granted, waitMs } = pace.reserve();
        return { allowed: granted, retryAfterMs: waitMs };
      },
    };
  }

  private paceFor(rate: Rate): Pace {
    const savedMs = (((this.settings.burst ?? 1) - 1) * rate.windowMs) / rate.count;
    return new Pace(rate, this.clock, savedMs + SLACK_MS.local);
  }
}
