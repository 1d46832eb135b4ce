import { Page } from "@/kit/Page";

export default function Index() {
  return <Page title="Browse" />;
}
