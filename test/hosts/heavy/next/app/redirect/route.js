export const GET = () => new Response(null, { status: 302, headers: { location: '/json' } });
