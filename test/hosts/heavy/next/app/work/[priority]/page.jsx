import { work } from '../../../../../work.mjs';

export const dynamic = 'force-dynamic';

export default function Page() {
  return <p>{work()}</p>;
}
