/** A view of `pool` in which `overrides` replace its properties. Other reads, and all writes, reach the pool. */
export function disguise<Pool extends object>(pool: Pool, overrides: Readonly<Record<PropertyKey, unknown>>): Pool {
  return new Proxy(pool, {
    get: (target, key) => (Object.hasOwn(overrides, key) ? overrides[key] : Reflect.get(target, key)),
  });
}
