// The gateway and the orders service: each passes its request on to NEXT_URL, and tries again if that fails.
import { createServer } from 'node:http';
import { mayRetry } from 'spillway';

const next = process.env.NEXT_URL;
const ATTEMPTS = 3;

async function attempt(path) {
  try {
    const response = await fetch(next + path, { signal: AbortSignal.timeout(1000) });
    return { status: response.status, body: await response.text() };
  } catch (error) {
    // A local refusal has a ShedError as its cause, and that has a status.
    return { status: error.cause?.statusCode ?? 504, body: '' };
  }
}

const server = createServer(async (request, response) => {
  let answer = await attempt(request.url);
  for (let tried = 1; answer.status >= 500 && tried < ATTEMPTS && mayRetry(next); tried++) {
    answer = await attempt(request.url);
  }
  response.writeHead(answer.status).end(answer.body);
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));
