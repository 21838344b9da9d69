import type { RequestKind } from '../load/request.ts';

const json = (body: object): RequestKind => ({
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify(body),
});

/** Named for the classes that the shop's policy gives them. Shares are in percent. */
export const SHOP_MIX: readonly RequestKind[] = [
  { name: 'critical', share: 6, path: '/checkout', ...json({ customer: 7 }) },
  { name: 'critical', share: 2, path: '/payments', ...json({ order: 1 }) },
  { name: 'normal', share: 12, path: '/products' },
  { name: 'normal', share: 20, path: '/products/42' },
  { name: 'normal', share: 7, path: '/products/42/reviews' },
  { name: 'normal', share: 8, path: '/search?q=lamp' },
  { name: 'normal', share: 8, path: '/cart?customer=7' },
  { name: 'normal', share: 4, path: '/cart', ...json({ customer: 8, product: 42 }) },
  { name: 'normal', share: 4, path: '/orders/1' },
  { name: 'low', share: 9, path: '/reports/sales' },
  { name: 'low', share: 1, path: '/reports/stock' },
  { name: 'low', share: 2, path: '/recommendations' },
  { name: 'normal, no database', share: 9, path: '/shipping?grams=1200' },
  { name: 'normal, no database', share: 8, path: '/currencies' },
];
