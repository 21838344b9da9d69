/** Origins remembered with their answers. An app that calls more distinct ones only pays to parse them again. */
const MAX_ORIGINS = 1000;

/** Finds what is listed for a host. An entry without a port stands for every port that has no entry of its own. */
export class Hosts<Entry> {
  readonly #byName = new Map<string, Map<number | undefined, Entry>>();
  readonly #byOrigin = new Map<string, Entry | null>();
  #lastOrigin = '';
  #lastEntry: Entry | undefined;

  /** `host` is `name` or `name:port`, as a URL spells it. */
  add(host: string, entry: Entry): void {
    const [, name, port] = /^(.*?)(?::(\d+))?$/.exec(host)!;
    const ports = this.#byName.get(plainName(name!)) ?? new Map<number | undefined, Entry>();
    this.#byName.set(plainName(name!), ports.set(port === undefined ? undefined : Number(port), entry));
  }

  find(name: string, port: number): Entry | undefined {
    const ports = this.#byName.get(name) ?? this.#byName.get(plainName(name));
    return ports && (ports.get(port) ?? ports.get(undefined));
  }

  findOrigin(origin: string): Entry | undefined {
    // Each request brings a new string, which is cheaper to compare than to hash.
    if (origin === this.#lastOrigin) return this.#lastEntry;
    let entry = this.#byOrigin.get(origin);
    if (entry === undefined) {
      if (this.#byOrigin.size >= MAX_ORIGINS) this.#byOrigin.clear();
      this.#byOrigin.set(origin, (entry = this.findUrl(origin) ?? null));
    }
    this.#lastOrigin = origin;
    return (this.#lastEntry = entry ?? undefined);
  }

  findUrl(text: string): Entry | undefined {
    if (!URL.canParse(text)) return undefined;
    const { hostname, port, protocol } = new URL(text);
    return this.find(hostname, port ? Number(port) : protocol === 'https:' ? 443 : 80);
  }
}

function plainName(name: string): string {
  return name.toLowerCase().replace(/^\[|[\].]$/g, '');
}
