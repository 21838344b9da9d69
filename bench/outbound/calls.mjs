import http from 'node:http';

/** Gives a function that makes `count` calls, `width` at a time. */
export const sideBySide = (width, call) => async (count) => {
  const lane = async () => {
    while (count-- > 0) await call();
  };
  await Promise.all(Array.from({ length: width }, lane));
};

export const viaHttp = (url) =>
  new Promise((resolve, reject) =>
    http.get(url, (response) => response.resume().on('end', resolve)).on('error', reject),
  );
