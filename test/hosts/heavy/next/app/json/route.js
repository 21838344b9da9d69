export function GET(request) {
  const headers = ['a=1', 'b=2'].map((cookie) => ['set-cookie', cookie]);
  return Response.json({ query: request.nextUrl.searchParams.get('q') }, { headers });
}
