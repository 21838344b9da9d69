// Each algorithm as its definition reads, with no thought for speed or memory. `history` lists what was granted.
const total = (history) => history.reduce((sum, { cost }) => sum + cost, 0);

/** Tokens in a bucket of `size`, simulated one millisecond at a time, in units of 1/windowMs. */
function bucket(size, { count, windowMs }, history, now) {
  let level = size * windowMs;
  for (let time = history[0]?.at ?? now; time <= now; time++) {
    level = Math.min(size * windowMs, level + count);
    for (const { at, cost } of history) if (at === time) level = Math.min(size * windowMs, level - cost * windowMs);
  }
  return level;
}

export function remaining(quota, history, now) {
  const { count, windowMs } = quota.allow;
  switch (quota.algorithm) {
    case 'token-bucket':
      return Math.floor(bucket(quota.burst ?? count, quota.allow, history, now) / windowMs);
    case 'leaky-bucket':
      return Math.floor(bucket(places(quota), quota.allow, history, now) / windowMs);
    case 'sliding-log':
      return count - total(history.filter(({ at }) => at > now - windowMs));
    case 'calendar-window':
      return count - total(history.filter(({ at }) => at >= now - (now % windowMs)));
    case 'fixed-window': {
      let openedAt = -Infinity;
      for (const { at } of history) if (at >= openedAt + windowMs) openedAt = at;
      return now >= openedAt + windowMs ? count : count - total(history.filter(({ at }) => at >= openedAt));
    }
    case 'sliding-counter': {
      // Each grant is spread over its sub-window, and counts for the part of that which is inside the window.
      const parts = quota.subWindows ?? 10;
      let used = 0;
      for (const { at, cost } of history) {
        const endsAt = (Math.floor((at * parts) / windowMs) + 1) * windowMs;
        used += cost * Math.max(0, Math.min(windowMs, endsAt - (now - windowMs) * parts));
      }
      return count - Math.ceil(used / windowMs);
    }
  }
}

/** Strikes out the latest grants, as far as they still count. A bucket is topped up. Returns how much was given back. */
export function refund(quota, history, now, cost) {
  const given = Math.min(cost, remaining(quota, [], now) - remaining(quota, history, now));
  if (quota.algorithm.endsWith('bucket')) history.push({ at: now, cost: -given });
  else {
    for (let left = given; left > 0; left--) if (--history.at(-1).cost === 0) history.pop();
  }
  return given;
}

/** A leaky bucket's work starts when all earlier work has had its time. */
export function waitMs(quota, history, now) {
  if (quota.algorithm !== 'leaky-bucket') return 0;
  const { count, windowMs } = quota.allow;
  let freeAt = 0;
  for (const { at, cost } of history) freeAt = Math.max(freeAt, at * count) + cost * windowMs;
  return Math.max(0, Math.floor((freeAt - now * count) / count));
}

function places({ allow, maxWaitMs }) {
  return maxWaitMs === undefined ? allow.count : 1 + Math.floor((maxWaitMs * allow.count) / allow.windowMs);
}
