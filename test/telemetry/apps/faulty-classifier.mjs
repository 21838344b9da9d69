import { classify } from 'spillway';

classify(({ url }) => {
  if (url === '/fault') throw new Error('This classifier is broken on purpose.');
});
