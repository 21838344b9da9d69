export interface Rate {
  readonly count: number;
  readonly windowMs: number;
}
