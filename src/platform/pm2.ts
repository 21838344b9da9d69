// In cluster mode, PM2 starts a worker with its daemon's variables, folder and stderr. Only after the preloads does it
// put the app's in their place, from the JSON in `pm2_env`.

export interface Pm2App {
  /** Unique among the daemon's apps. */
  readonly name: string;
  readonly home: string | undefined;
}

/** The app that this worker belongs to, under PM2's cluster mode. */
export function pm2App(): Pm2App | undefined {
  const { exec_mode: mode, namespace, name, PM2_HOME: home } = process.env;
  return mode === 'cluster_mode' ? { name: `${namespace}/${name}`, home } : undefined;
}

/** Runs a preload as the app will run: with its variables, and in its folder. */
export function asApp(preload: () => void): void {
  const { pm2_env: settings } = process.env;
  if (settings === undefined) return preload();
  Object.assign(process.env, JSON.parse(settings));
  const daemonFolder = process.cwd();
  process.chdir(process.env.pm_cwd ?? daemonFolder);
  try {
    preload();
  } finally {
    process.chdir(daemonFolder);
  }
}
