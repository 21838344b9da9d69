// A sliding log's checkpoint grows with its quota, but a decision needs only its two ends: the entries that expire
// next, and those that a refund takes back. So Redis sends a long one with a gap, and keeps the gap's text when
// the checkpoint is replaced. A space marks each entry, so that a script can find them from either end.
//
//   ...,length,total, expiresAt,before, expiresAt,before~characters~, expiresAt,before|claims
import { COUNTS, EXACT_TOKENS } from '../rate/key-state.ts';
import { REFUND } from '../rate/parts.ts';

/** Redis first looks for a log's ends in this many characters from each end of its text. */
export const END_CHARACTERS = 2048;

/**
 * Defines `read(key, start, size, claim)`, which gives a journal of `size` characters that begins with `start`.
 * The entry before the gap is sure to outlive the claim, as is the one after it.
 */
export const READ = `
local function excerpt(front, skipped, back, claim)
  local journal = front .. back
  local cut = string.find(journal, ', ', 1, true)
  local bar = cut and string.find(journal, '|', cut, true)
  if not bar or (skipped > 0 and bar <= #front) then return end
  local last, now, total = string.match(journal, '^[^,]*,(%d+),(%d+),[^,]*,%d+,(%d+),')
  if not last then return end
  local claims = string.sub(journal, bar + 1)
  for stamp in string.gmatch(claims .. claim, '(%d+)[^;]*;') do
    now, last = now + math.max(0, stamp - last), stamp
  end
  local ahead = ${EXACT_TOKENS}
  for cost in string.gmatch(claim, ',(%d+),%d+') do ahead = math.max(ahead, tonumber(cost)) end
  for amount, action in string.gmatch(claims, ',(%d+),(%-?%d+)') do
    if action == '${REFUND}' then total = total - amount end
  end

  local enough
  repeat
    local expiresAt, before, after = string.match(journal, '^, ([^,]+),(%d+)()', cut)
    if not after or after > #front then return end
    cut = after
    if not enough and tonumber(expiresAt) > now then enough = before + ahead end
  until enough and tonumber(before) >= enough
  local resume = bar
  repeat
    repeat resume = resume - 1 until string.byte(journal, resume + 1) == 32
    if resume <= cut or (skipped > 0 and resume <= #front) then return end
  until tonumber(string.match(journal, ',(%d+)', resume + 1)) < tonumber(total)
  return string.sub(journal, 1, cut - 1) .. '~' .. (resume + skipped - cut) .. '~' .. string.sub(journal, resume)
end

local function read(key, start, size, claim)
  local skipped = size - 2 * ${END_CHARACTERS}
  local short = skipped > 0 and #start < size and excerpt(start, skipped, redis.call('GETRANGE', key, size - ${END_CHARACTERS}, size - 1), claim)
  if short then return short end
  local journal = size > #start and redis.call('GETRANGE', key, 0, size - 1) or start
  return excerpt(journal, 0, '', claim) or journal
end`;

export interface Gap {
  /** How many entries it hides. */
  readonly entries: number;
  /** The second number of the entry before it, which no other entry shares. */
  readonly after: number;
}

/** If the log in `text` has a gap, makes `state` a log of only the entries that were sent. */
export function readGap(text: string, state: number[]): Gap | undefined {
  const tilde = text.indexOf('~');
  if (tilde < 0) return undefined;
  const entries = state[COUNTS]! - (state.length - COUNTS - 2) / 2;
  state[COUNTS]! -= entries;
  return { entries, after: Number(text.slice(text.lastIndexOf(',', tilde) + 1, tilde)) };
}

export function writeLog([length = 0, total, ...entries]: readonly number[], gap: Gap | undefined): string {
  let text = `${length + (gap?.entries ?? 0)},${total}`;
  for (let at = 0; at < entries.length; at += 2) {
    text += `, ${entries[at]},${entries[at + 1]}${entries[at + 1] === gap?.after ? '~' : ''}`;
  }
  return text;
}

/** The arguments of the script that puts `checkpoint` in place of `journal`, which a claim stamped `stamp` follows. */
export function replacement(journal: string, checkpoint: string, stamp: number): string[] {
  const [front, characters = '0', back = ''] = `${journal}${stamp}`.split('~');
  return [front!, characters, back, ...`${checkpoint}${stamp}`.split('~')];
}
