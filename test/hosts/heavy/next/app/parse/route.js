export function POST(request) {
  return request.json().then(
    (body) => Response.json(body, { status: 201 }),
    () => new Response('bad JSON', { status: 400 }),
  );
}
