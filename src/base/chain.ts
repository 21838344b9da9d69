/**
 * A class, since V8 learns to put a long-lived literal straight into the old generation. A dead link there
 * keeps its item, and so a whole request, alive through every young collection.
 */
export class Link<Item> {
  readonly item: Item;
  previous: Link<Item> | undefined;
  next: Link<Item> | undefined = undefined;

  constructor(item: Item, previous: Link<Item> | undefined) {
    this.item = item;
    this.previous = previous;
  }
}

/** A list from which any item can be removed in constant time, by the link that `push` returned. */
export class Chain<Item> {
  first: Link<Item> | undefined = undefined;
  last: Link<Item> | undefined = undefined;
  size = 0;

  push(item: Item): Link<Item> {
    const link = new Link(item, this.last);
    if (this.last) this.last.next = link;
    else this.first = link;
    this.last = link;
    this.size++;
    return link;
  }

  /** `link` must be in this chain. */
  remove(link: Link<Item>): void {
    if (link.previous) link.previous.next = link.next;
    else this.first = link.next;
    if (link.next) link.next.previous = link.previous;
    else this.last = link.previous;
    link.previous = link.next = undefined;
    this.size--;
  }
}
