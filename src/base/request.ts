/** What a decision may read of a request. An `IncomingMessage` fits as it is, so none is copied. */
export interface RequestFacts {
  readonly method?: string | undefined;
  /** The request target as sent, query included. */
  readonly url?: string | undefined;
  /** Lower-case names. HTTP/2 carries its host in `:authority`. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly socket: { readonly remoteAddress?: string | undefined };
}
