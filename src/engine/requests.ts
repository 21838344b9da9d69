import { type Priority, PRIORITIES, rankOf } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { Identity } from '../policy/identity.ts';
import type { Policy, RouteRule } from '../policy/policy.ts';
import { RouteNames } from '../policy/route-names.ts';
import { type Resolution, Router } from '../policy/router.ts';
import type { Admission } from './admission.ts';
import { type Classification, type Classifier, classifyWith, priorityOf } from './classification.ts';
import { Deferral } from './deferral.ts';
import type { FastPath } from './fast-path.ts';
import type { Host } from './host.ts';
import { FixedLimiter } from './limiter.ts';
import { NO_RULES, Permit, type Rules, type Work } from './permit.ts';
import { Route } from './route.ts';
import { type Handle, isEnding, type Terms, type Transport } from './transport.ts';

interface RequestTerms extends Terms {
  /** Only if the app's code has named it. */
  readonly caller: string | undefined;
  /** Whether the app's code has named its class. */
  readonly classified: boolean;
}

/** A deferred route is taken for a normal one once so many of its requests in a row have not called `admit()`. */
const MOST_UNADMITTED = 100;

/** For each class, the terms of a request of which nothing else is known. */
const PLAIN_TERMS = Object.fromEntries(
  PRIORITIES.map((priority) => [priority, termsOf(priority, Infinity, undefined, undefined)]),
) as Record<Priority, RequestTerms>;

/** Reads what the policy and the app's code say of each request, and sends it on its way. */
export class Requests {
  identity!: Identity;
  classifiers: readonly Classifier[] = [];
  /** The limiters of the rules that set `maxConcurrency`, by the rule's name. */
  caps = new Map<string, FixedLimiter>();
  /** Undefined while the mode is `off`. */
  #router: Router | undefined;
  #rules = new Map<RouteRule, Rules>();
  #readsHeaders = false;
  readonly #host: Host;
  readonly #admission: Admission;
  readonly #fastPath: FastPath;
  readonly #names = new RouteNames();
  readonly #routesById: (Route | undefined)[] = [];

  constructor(host: Host, admission: Admission, fastPath: FastPath) {
    this.#host = host;
    this.#admission = admission;
    this.#fastPath = fastPath;
  }

  configure(policy: Policy): void {
    const before = this.caps;
    for (const cap of before.values()) cap.slots.limit = Infinity;
    this.caps = new Map();
    this.#rules = new Map();
    for (const rule of policy.routes) {
      const { name, maxConcurrency, whenBusy, longLived } = rule;
      const cap = maxConcurrency === undefined ? undefined : (before.get(name) ?? new FixedLimiter(name));
      if (cap) this.caps.set(name, cap).get(name)!.slots.limit = maxConcurrency!;
      const deferred = rule.priority === 'deferred';
      if (cap || longLived || deferred || whenBusy !== 'reject') {
        this.#rules.set(rule, { ...NO_RULES, whenBusy, longLived, cap, deferred });
      }
    }
    this.#router = policy.mode === 'off' ? undefined : new Router(policy, this.#names);
    this.identity = new Identity(policy, this.#host.loadIpaddr);
    this.#readsHeaders = this.identity.trustsAny;
  }

  /**
   * Decides on a request. `transport` is told to start or refuse it, now or later, unless its client leaves.
   * Returns its permit, if it needed one.
   */
  admit<Exchange>(request: RequestFacts, exchange: Exchange, transport: Transport<Exchange>): Handle | undefined {
    let terms = PLAIN_TERMS.normal;
    let passed: Route | undefined;
    let permit: Permit | undefined;
    try {
      const resolution = this.#router?.resolve(request);
      // A probe passes without being counted.
      if (resolution && !resolution.probe) {
        const route = this.#routesById[resolution.route.id] ?? this.#addRoute(resolution);
        terms = this.#termsOf(request, resolution);
        if (this.#takePass(route, resolution, terms)) passed = route;
        else
          permit = this.#issue({ exchange, transport, route, request, terms, rules: this.#rulesOf(resolution) }, terms);
      }
    } catch (error) {
      this.#host.reporter.fault('admission', error);
    }
    if (permit) return this.#run(permit);
    try {
      transport.start(exchange, terms);
    } finally {
      if (passed && isEnding(transport.progress(exchange))) passed.passes.complete(terms.rank);
      else if (passed)
        this.#fastPath.followRequest({ exchange, transport, route: passed, request, terms, rules: NO_RULES });
    }
    return undefined;
  }

  #termsOf(request: RequestFacts, resolution: Resolution): RequestTerms {
    const plain = !this.#readsHeaders && this.classifiers.length === 0 && resolution.limits.length === 0;
    return plain ? PLAIN_TERMS[resolution.priority ?? 'normal'] : this.#readTerms(request, resolution);
  }

  #readTerms(request: RequestFacts, resolution: Resolution): RequestTerms {
    const { identity, classifiers } = this;
    const { reporter, quotas, loop } = this.#host;
    const tag = classifiers.length > 0 ? classifyWith(classifiers, request, reporter) : undefined;
    const priority = tag?.priority ?? priorityOf(request, resolution, identity);
    const budgetMs = identity.budgetMs(request);
    const claim =
      resolution.limits.length > 0 && priority !== 'exempt' ? quotas?.claim(request, resolution, tag) : undefined;
    return termsOf(priority, budgetMs === Infinity ? Infinity : loop.now() + budgetMs, claim, tag);
  }

  #rulesOf({ rule }: Resolution): Rules {
    return (rule && this.#rules.get(rule)) ?? NO_RULES;
  }

  /** If the request may go without a permit, spends a pass and its quotas. */
  #takePass(route: Route, resolution: Resolution, { claim, deadlineAt, rank }: Terms): boolean {
    if (!this.#fastPath.isOpen(route) || this.#rulesOf(resolution) !== NO_RULES) return false;
    if (deadlineAt !== Infinity && deadlineAt <= this.#host.loop.now()) return false;
    if (claim && (claim.wait || claim.commit())) return false;
    route.passes.spend(rank);
    return true;
  }

  #issue<Exchange>(work: Work<Exchange>, { caller, classified }: RequestTerms): Permit {
    const { loop } = this.#host;
    const permit = new Permit(this.#admission, work, loop.now());
    permit.caller = caller ?? '';
    if (work.rules.deferred && !classified) {
      permit.deferral = new Deferral(this.#admission, permit);
      permit.provisional = work.route.unadmitted < MOST_UNADMITTED;
    }
    permit.upstreamMs = this.identity.queuedUpstreamMs(work.request!, loop.wallNow);
    permit.upstreamMs += work.transport.waitedMs?.(work.exchange) ?? 0;
    return permit;
  }

  #run(permit: Permit): Permit {
    if (!this.#admission.arrive(permit, permit.arrivedAt)) return permit;
    this.#admission.run(permit);
    if (permit.rules === NO_RULES) this.#fastPath.renew(permit);
    return permit;
  }

  #addRoute({ route: { id, name } }: Resolution): Route {
    const route = (this.#routesById[id] = new Route(name, 'request'));
    route.limiters = [route.limiter, this.#admission.process];
    this.#admission.routes.add(route);
    return route;
  }
}

function termsOf(
  priority: Priority,
  deadlineAt: number,
  claim: Terms['claim'],
  tag: Classification | undefined,
): RequestTerms {
  const [caller, classified] = [tag?.caller, tag?.priority !== undefined];
  return { priority, rank: rankOf(priority), degraded: false, deadlineAt, claim, usage: undefined, caller, classified };
}
