import overtake from './overtake.cjs';

await overtake(async (name) => (await import(name)).default);
