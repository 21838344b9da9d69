// What `per: route` counts a request under.
import type { Match } from './policy.ts';
import { segmentsOf } from './spelling.ts';

const PARAMETER = /^:\w+$|^\{\w+\}$/;

/**
 * The route's name, with `:id` wherever one of `matches` has a named parameter. A name such as `/users/ann` is
 * found from paths alone, which cannot tell a word that is a value from one that is part of the route.
 */
export function routeKeyOf(name: string, matches: readonly Match[]): string {
  const [method = '', ...labels] = name.split('/');
  for (const { path = '' } of matches) {
    const pattern = segmentsOf(path).filter(Boolean);
    pattern.forEach((segment, index) => {
      if (!PARAMETER.test(segment)) return;
      // Behind a `**`, a segment has its place only from the end.
      const fromEnd = pattern.slice(0, index).includes('**');
      if (fromEnd && (pattern.includes('**', index) || labels.at(-1) === '**')) return;
      const at = fromEnd ? labels.length - (pattern.length - index) : index;
      if (labels[at] && labels[at] !== '**') labels[at] = ':id';
    });
  }
  return [method, ...labels].join('/');
}
