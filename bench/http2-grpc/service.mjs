/** Two unary methods on raw bytes, so that no serializer's cost hides the agent's. */
export const SERVICE = Object.fromEntries(
  ['critical', 'normal'].map((name) => {
    const same = (bytes) => bytes;
    const codecs = {
      requestSerialize: same,
      requestDeserialize: same,
      responseSerialize: same,
      responseDeserialize: same,
    };
    return [name, { path: `/bench.Work/${name}`, requestStream: false, responseStream: false, ...codecs }];
  }),
);
export const REPLY = Buffer.from('hello');
